"""Refusals that a client can tell apart."""

from ...errors import InputError


class NotFoundError(InputError):
    pass


class ConflictError(InputError):
    """The campaign is not in the state that the request assumes."""


class BusyError(InputError):
    """The same request may succeed in a moment."""


class UnavailableError(InputError):
    """A model that the request needs cannot be loaded."""
