"""The one exception that commands show as a message instead of a traceback."""

__all__ = ["InputError"]


class InputError(ValueError):
    """Something that the user can put right. The message names the file or key, the cause, and what to do."""
