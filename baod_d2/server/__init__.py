"""`baod annotate`: the JSON API of a campaign, and the page that uses it. `docs/api.md` describes the routes."""
