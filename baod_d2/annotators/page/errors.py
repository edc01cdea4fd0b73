"""Refusals that a client can tell apart."""

from ...errors import InputError


class NotFoundError(InputError):
    """The campaign has no such image, file or model."""


class ConflictError(InputError):
    """The campaign is not in the state that the request assumes."""


class OtherCampaignError(InputError):
    """The request is meant for a campaign that this server does not serve."""


class BusyError(InputError):
    """The same request may succeed in a moment."""


class UnavailableError(InputError):
    """A model that the request needs cannot be loaded."""
