"""`--start-from`: the user's own model suggests from the first image on, until BAOD's does better."""

__all__: list[str] = []
