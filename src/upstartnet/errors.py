"""Errors that a user can mend, each with a message that says how."""


class UpstartError(Exception):
    """Base of the errors that the command line prints without a traceback."""


class InputError(UpstartError, ValueError):
    """A table, an option or a model file that cannot be used as given."""


class NoLabelsError(InputError):
    """A table to be scored has no column of labels, or nothing in it."""


class MissingExtraError(UpstartError, ImportError):
    """An optional dependency is not installed."""


class StrayTargetWarning(UserWarning):
    """A fit held in a few targets that lay far from all that the columns explain."""
