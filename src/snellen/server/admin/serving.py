"""Running the server and its workers."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable

import uvicorn

from snellen.core.errors import InputError
from snellen.server.scoring.worker import prepare, working
from snellen.server.site import Site
from snellen.server.web.app import make_app

_GRACE_SECONDS = 10


def listen(host: str, port: int) -> socket.socket:
    """Take the port before anything slow is done. Port 0 is any that is free."""
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        fix = "choose another with --host and --port"
        problem = f"cannot listen there ({error})"
        raise InputError(f"{host}:{port}", "", problem, fix, code="cannot_listen") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener


def address_of(listener: socket.socket) -> str:
    """The address of a listening socket, for a browser."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(site: Site) -> uvicorn.Server:
    """The HTTP server. It keeps no access log, so a board that keeps nothing leaves no trace."""
    proxies = site.config.server.proxy_networks
    app = make_app(site)
    app.state.host.warm_up()
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(proxies),
        forwarded_allow_ips=proxies,
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(config)


def serve(site: Site, listener: socket.socket, workers: int, ready: Callable[[], None]) -> None:
    """Serve until SIGINT or SIGTERM."""
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bytes of uploads
    site.storage.sweep()
    server = http_server(site)
    prepare(site, lambda: setattr(server, "should_exit", True))
    idle = site.config.server.read_only or not site.queued_boards
    with working(site, 0 if idle else workers):
        ready()
        server.run([listener])
