"""A server that only this user's own browser can use."""

from __future__ import annotations

import asyncio
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from axar.errors import InputError

_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token is the first part of every path. A cookie would also go to every other port of this machine.

    Give each route a path that starts with `/{token}/`.
    """

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)

    def application(self, most_bytes: int) -> web.Application:
        return web.Application(middlewares=[self._guarded], client_max_size=most_bytes)

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if refusal := self._refusal(request):
            return web.Response(status=403, text=refusal, headers=_HEADERS)
        response = await handler(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _refusal(self, request: web.Request) -> str | None:
        host = request.headers.get("Host", "")
        # Another site can point its own name at 127.0.0.1. Any port will do, since SSH may forward from another.
        if host.partition(":")[0] not in _HOSTS:
            return "This server answers only as 127.0.0.1 or localhost."
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return "This server answers only its own page."
        token = request.raw_path.split("/")[1] if "/" in request.raw_path else ""
        if not secrets.compare_digest(token.encode(errors="replace"), self.token.encode()):
            return "Open the whole address that the command printed. It changes each time that the command starts."
        return None


async def serve(application: web.Application, guard: Guard, port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C, or until the system asks the process to end."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"--port {port}: cannot be used ({error.strerror}). Leave it out for a free one.") from error
    ended = asyncio.Event()
    with suppress(NotImplementedError):  # On Windows, Ctrl-C cancels this task.
        for ending in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(ending, ended.set)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        address = URL.build(scheme="http", host="127.0.0.1", port=listener.getsockname()[1], path=f"/{guard.token}/")
        announce(str(address))
        await ended.wait()
    finally:
        await runner.cleanup()
