"""Serving a project until told to stop."""

import contextlib
import ipaddress
import os
import signal
import socket
from collections.abc import Callable, Collection
from typing import NamedTuple

import uvicorn

from fairpick.errors import FairpickError
from fairpick.project.project import Project
from fairpick.serving.queue import LEASE_SECONDS, AnnotationQueue
from fairpick.serving.worker import Worker
from fairpick.web.access import Site, Tokens
from fairpick.web.app import make_app

# Longer than a labeller reads, so that a key press seldom has to connect first.
_KEEP_ALIVE_SECONDS = 120


class Links(NamedTuple):
    """The tokens follow a ``#``, and browsers put that part of a link in no request, log or Referer."""

    owner: str
    labeller: str
    is_exposed: bool  # other machines can connect, without encryption


class _Server(uvicorn.Server):
    """A server that ends the running fit when told to stop. Otherwise it would wait for that request to finish."""

    def __init__(self, config: uvicorn.Config, analyst: Worker) -> None:
        super().__init__(config)
        self._analyst = analyst

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._analyst.close()
        await super().shutdown(sockets)


def serve(
    path: str | os.PathLike[str],
    announce: Callable[[Links], None],
    *,
    host: str,
    port: int,
    url: str | None = None,
    question: str | None = None,
    lease_seconds: float = LEASE_SECONDS,
    new_links: bool = False,
    trusted: Collection[str] = (),
) -> None:
    """Serve the project until an interrupt. ``announce`` is called once the first rows are ready."""
    project, site = Project(path, trusted=trusted), Site(url)
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise FairpickError(f"--host must be an IP address of this machine, got {host!r}.") from None
    if address.is_unspecified and url is None:
        raise FairpickError(f"With --host {host}, name the address that people will use: --url http://NAME:{port}")
    with contextlib.ExitStack() as stack:
        # The owner has a process apart, so that a report does not delay the next rows.
        picker, analyst = (stack.enter_context(contextlib.closing(Worker(project.path, trusted))) for _ in range(2))
        queue = AnnotationQueue(project, picker, lease_seconds)
        stack.enter_context(queue.opened())
        listener = stack.enter_context(_listen(address, port))
        if url is None:
            site = Site(f"http://{f'[{address}]' if address.version == 6 else address}:{listener.getsockname()[1]}")
        tokens = Tokens.of(project.path, renew=new_links)
        is_exposed = not address.is_loopback and str(site.url).startswith("http:")
        links = Links(f"{site.url}owner#{tokens.owner}", f"{site.url}#{tokens.labeller}", is_exposed)
        config = uvicorn.Config(
            make_app(queue, analyst, tokens, site, links.labeller, question),
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=3,
        )
        # Uvicorn raises the signal again once it has stopped. As an interrupt, it lets the rows go back first.
        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        with contextlib.suppress(KeyboardInterrupt):
            announce(links)
            _Server(config, analyst).run([listener])


def _listen(address: ipaddress.IPv4Address | ipaddress.IPv6Address, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
        listener = socket.create_server((str(address), port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise FairpickError(f"Cannot listen on {address}, port {port}: {cause}. Try another --port.") from error
    # Connections inherit this. Without it, the body of a reply waits 40 ms for the head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
