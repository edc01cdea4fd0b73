"""The annotators, which turn a campaign's questions into replies: the page, files and the simulation."""

__all__: list[str] = []
