"""Running the server and its workers."""

from __future__ import annotations

import logging
import socket
from collections.abc import Callable

import uvicorn

from snellen.clients.captcha import TEST_SECRET
from snellen.core.errors import InputError, Notice
from snellen.server.boards import require_files
from snellen.server.site import Site
from snellen.server.web.app import make_app
from snellen.server.worker import on_signal, prepare, working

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
    proxies = list(site.config.server.trusted_proxies)
    config = uvicorn.Config(
        make_app(site),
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
    prepare(site)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes bytes of uploads
    site.storage.sweep()
    server = http_server(site)
    on_signal(lambda: setattr(server, "should_exit", True))
    idle = site.config.server.read_only or not site.queued_boards
    with working(site, 0 if idle else workers):
        ready()
        server.run([listener])


def review(site: Site, host: str) -> list[Notice]:
    """Refuse a setup that cannot work, and say what is risky in one that can."""
    require_files(site.boards)
    config, notices = site.config, []
    if config.captcha and not config.captcha_secret:
        fix = "set SNELLEN_CAPTCHA_SECRET, or `secret` under [captcha]"
        raise InputError("[captcha]", "", "has no secret", fix, code="bad_config")
    if config.captcha and config.captcha_secret == TEST_SECRET:
        notices.append(Notice("captcha_test_keys", "hCaptcha's test keys let every robot in."))
    if host not in ("127.0.0.1", "::1", "localhost") and not site.url.startswith("https:"):
        message = "Passwords and tokens will cross the network in the clear. Use a TLS proxy."
        notices.append(Notice("no_tls", message))
    if config.server.public_url and not config.server.trusted_proxies:
        message = "Without `trusted_proxies`, all who come through a proxy share one rate limit."
        notices.append(Notice("no_trusted_proxy", message))
    if spelt_out := [board.id for board in site.boards.values() if board.public == board.truth]:
        message = f"`public` is `truth` on {', '.join(spelt_out)}, so refusals may quote labels."
        notices.append(Notice("labels_as_public", message))
    return notices
