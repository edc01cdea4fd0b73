"""Sending task lists to an annotation server and fetching the work, where the environment names a server."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ...formats.records import Entry, Problems
from . import cvat, label_studio
from .common import setting

_SERVERS = {"cvat": cvat, "label-studio": label_studio}


def push(
    tool: str, campaign_id: str, campaign_name: str, order_number: int, order_folder: Path, deal: int = 1
) -> list[str]:
    """Put what is missing of an order's task lists on the tool's server. Returns their pages, or none without a server.

    `deal` counts how often the order has been dealt into task lists. Each deal gets lists of its own on the server.
    """
    if tool not in _SERVERS or not setting(_SERVERS[tool].URL_VARIABLE):
        return []
    order = str(order_number) if deal == 1 else f"{order_number}.{deal}"
    return _SERVERS[tool].push(campaign_id, campaign_name, order, order_folder)


def pull(tools: Iterable[str], campaign_id: str, problems: Problems) -> list[Entry]:
    """The work on every task list that the campaign has ever had on the servers of these tools."""
    entries = []
    for server in (_SERVERS[tool] for tool in sorted(_SERVERS.keys() & tools)):
        if setting(server.URL_VARIABLE):
            entries += server.pull(campaign_id, problems)
        else:
            problems.warnings.append(
                f"nothing was pulled from {server.NAME}: set {server.URL_VARIABLE}, or give its export's path"
            )
    return entries
