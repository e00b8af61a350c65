"""`python -m upstartnet`."""

from upstartnet.cli import main

if __name__ == "__main__":
    main()
