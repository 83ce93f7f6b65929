"""A server that only this user's own browser can use."""

from __future__ import annotations

import asyncio
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TextIO

from aiohttp import web
from aiohttp.typedefs import Handler

from axar.errors import InputError

_HOSTS = ("127.0.0.1", "localhost")
HEADERS = {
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
        if refusal := self.refusal(request.headers, request.raw_path):
            return web.Response(status=403, text=refusal, headers=HEADERS)
        response = await handler(request)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def address(self, listener: socket.socket) -> str:
        return f"http://127.0.0.1:{listener.getsockname()[1]}/{self.token}/"

    def refusal(self, headers: Mapping[str, str], path: str) -> str | None:
        host = headers.get("Host", "")
        # Another site can point its own name at 127.0.0.1. Any port will do, since SSH may forward from another.
        if host.partition(":")[0] not in _HOSTS:
            return "This server answers only as 127.0.0.1 or localhost."
        if headers.get("Origin", f"http://{host}") != f"http://{host}":
            return "This server answers only its own page."
        token = path.split("/")[1] if "/" in path else ""
        if not secrets.compare_digest(token.encode(errors="replace"), self.token.encode()):
            return "Open the whole address that the command printed. It changes each time that the command starts."
        return None


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"--port {port}: cannot be used ({error.strerror}). Leave it out for a free one.") from error


def show_address(address: str, opens: bool | None, out: TextIO) -> None:
    """Unless `opens` says, the browser is opened only from a terminal."""
    print(address, file=out, flush=True)
    if opens is None:
        opens = sys.stderr.isatty()
    if opens:
        # Some browsers are not started in the background, and would hold up the server.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


async def serve(application: web.Application, guard: Guard, port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C, or until the system asks the process to end."""
    listener = listen(port)
    ended = asyncio.Event()
    with suppress(NotImplementedError):  # On Windows, Ctrl-C cancels this task.
        for ending in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(ending, ended.set)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        announce(guard.address(listener))
        await ended.wait()
    finally:
        await runner.cleanup()
