"""Listening on a port until the user stops it."""

from __future__ import annotations

import contextlib
import errno
import os
import secrets
import signal
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from ..annotators.page.campaign import LiveCampaign
from ..annotators.page.start import Start
from ..campaign.beside_photos import Unstarted, campaign_for
from ..errors import InputError
from .app import create_app, create_start_app

LOOPBACK = "127.0.0.1"
_USUAL_PORTS = range(8765, 8785)
_TOKEN_FILE = Path("live", "token")
_SECONDS_TO_FINISH = 3


def _listen(host: str, port: int | None) -> socket.socket:
    if port is not None and not 0 <= port < 2**16:
        raise InputError(f"--port {port}: give a number up to 65535, or 0 for any free port.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in _USUAL_PORTS if port is None else [port]:
        try:
            listening = socket.create_server((host, candidate), family=family, backlog=512)
        except (OSError, TypeError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise InputError(
                    f"Cannot listen on {host}, port {candidate} ({error}). Check --host and --port."
                ) from None
        else:
            # Connections inherit this. Without it, each reply's body waits 40 ms for its head to be acknowledged.
            listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listening
    raise InputError(f"Port {candidate} is in use. Choose another with --port.")


def _token(folder: Path, new: str) -> str:
    """Return the campaign's token, which is `new` unless it has one.

    It is kept, so that links and unsent answers outlive a restart. Deleting its file revokes it.
    """
    path = folder / _TOKEN_FILE
    if not (path.exists() and path.read_text().strip()):
        path.parent.mkdir(exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(new)
    return path.read_text().strip()


@contextlib.contextmanager
def _serving(campaign: Path | Unstarted, shared: bool) -> Iterator[tuple[ASGIApp, str | None]]:
    """Yield the application, and the token that it asks for."""
    learn, token = os.environ.get("BAOD_LEARN") != "0", secrets.token_urlsafe(24) if shared else None
    if isinstance(campaign, Unstarted):
        with contextlib.closing(Start(campaign, learn, lambda: token and _token(campaign.folder, token))) as start:
            yield create_start_app(start, token), token
    else:
        with LiveCampaign.open(campaign, learn) as live:
            token = token and _token(live.folder, token)
            yield create_app(live, token), token


def _address(host: str, port: int, token: str | None) -> str:
    name = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
    return f"http://{name}:{port}/" + (f"?token={token}" if token else "")


def serve(folder: str, host: str | None, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve a campaign, or photos that get one beside them. `announce` gets the link.

    Any `host` asks for a token, also a loopback one, behind which a proxy may stand.
    """
    with (
        _listen(LOOPBACK if host is None else host, port) as listening,
        _serving(campaign_for(folder), shared=host is not None) as (app, token),
    ):
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        # Uvicorn passes the signal on after its last request, and Python's default would then skip the clean-up.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        announce(_address(LOOPBACK if host is None else host, listening.getsockname()[1], token))
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listening])
