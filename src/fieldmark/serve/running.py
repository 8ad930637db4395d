"""Make the app, and run it."""

import logging
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from fieldmark.errors import InputError, import_extra
from fieldmark.serve.access import HOST, MAX_QUEUE, MAX_UPLOAD_MB, PORT, Access, as_address, check_exposure

if TYPE_CHECKING:
    from fastapi import FastAPI

    from fieldmark.recognizer import Recognizer

log = logging.getLogger("fieldmark")


def create_app(
    recognizer: "Recognizer",
    *,
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
    max_upload_mb: float = MAX_UPLOAD_MB,
    max_queue: int = MAX_QUEUE,
) -> "FastAPI":
    """The service as an ASGI app, with its encoder loaded.

    Parameters
    ----------
    token : the secret that clients must send. Without one, only this machine is answered.
    allow_hosts : the names by which clients reach the server, besides its own address and `localhost`.
    max_upload_mb : the size of the largest request.
    max_queue : how many requests may be uploading, waiting or running at once.
    """
    hosts = (allow_hosts,) if isinstance(allow_hosts, str) else tuple(allow_hosts)
    access = Access(token, hosts, max_upload_mb, max_queue)
    for module in ("fastapi", "python_multipart"):
        import_extra(module, "serve")
    from fieldmark.serve.routes import build_app
    from fieldmark.serve.service import Service

    return build_app(Service(recognizer), access)


def run_server(
    recognizer: "Recognizer",
    *,
    host: str = HOST,
    port: int = PORT,
    token: str | None = None,
    allow_hosts: Sequence[str] = (),
    max_upload_mb: float = MAX_UPLOAD_MB,
    max_queue: int = MAX_QUEUE,
) -> None:
    """Serve until interrupted. Any `host` but loopback needs a `token`. Port 0 picks a free port."""
    check_exposure(host, token)
    uvicorn = import_extra("uvicorn", "serve")
    hosts = [allow_hosts] if isinstance(allow_hosts, str) else list(allow_hosts)
    with _bound(host, port) as listener:
        app = create_app(
            recognizer,
            token=token,
            allow_hosts=hosts if as_address(host) else [*hosts, host],
            max_upload_mb=max_upload_mb,
            max_queue=max_queue,
        )
        log.info(f"Serving on {_url(listener)}  (Ctrl+C stops it)")
        level = log.level
        log.setLevel(logging.WARNING)  # Notes on a class that a client tries are not the operator's news.
        try:
            with suppress(KeyboardInterrupt):
                # Uvicorn's own logging set-up would close the log files of the program that called this.
                config = uvicorn.Config(app, log_config=None, log_level="warning", ws="none")
                uvicorn.Server(config).run([listener])
        finally:
            log.setLevel(level)


def _bound(host: str, port: int) -> socket.socket:
    """Bind before the encoder loads, so that a busy port is reported at once."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except (OSError, OverflowError, ValueError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error}. Try another --port or --host."
        ) from error
    # Connections inherit this. On such a socket asyncio leaves Nagle's algorithm on, which delays answers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}"
