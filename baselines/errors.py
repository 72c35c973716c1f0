"""The one exception that is the user's to fix."""


class InputError(ValueError):
    """A setting, file or folder cannot be used; the message says why."""
