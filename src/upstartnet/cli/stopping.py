"""Ending soon after Ctrl-C or a termination signal, whatever is running."""

import os
import signal
import socket
import sys
import time
from threading import Thread

_GRACE_SECONDS = 1.5
_SHOW_CURSOR = "\x1b[?25h"


def stop_promptly() -> None:
    """Give a signalled program a moment to tidy up, then end it.

    Python raises KeyboardInterrupt only between bytecodes, so a long kernel would put it off.
    Outputs are replaced atomically, which makes the forced exit safe.
    """
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.detach(), warn_on_full_buffer=False)
    Thread(target=_exit_after_signal, args=(receiver,), daemon=True).start()


def _exit_after_signal(receiver: socket.socket) -> None:
    while (number := receiver.recv(1)[0]) not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(_GRACE_SECONDS)
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR.encode())
    os._exit(128 + number)
