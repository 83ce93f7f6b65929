"""A chat page and both chat protocols, for this user's own browser."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, TextIO

from axar._declare.spec import spec_of
from axar._extras import require
from axar._runtime.logs import log
from axar.cli._chat import open_store
from axar.cli._failures import for_a_shell
from axar.cli._loopback import HEADERS, Guard, listen, show_address
from axar.cli._terminal import describe, note
from axar.conversation import Conversation
from axar.serve import chat_app
from axar.stores import MemoryStore

if TYPE_CHECKING:
    from starlette.types import ASGIApp, Receive, Scope, Send


def serve_chat(agent: Any, store_address: str | None, port: int, opens: bool | None, out: TextIO) -> None:
    uvicorn = require("uvicorn", extra="serve")
    name = spec_of(agent).name
    guard = Guard()
    # The page is told only the kind of a failure, so its cause must show here.
    log.addHandler(_Failures(logging.WARNING))
    with open_store(store_address) as opened, listen(port) as listener:
        store = opened or MemoryStore()
        app = chat_app(lambda request, thread_id: Conversation(agent, thread_id, store), page=name)
        served = _in_this_context(_guarded(app, guard))
        config = uvicorn.Config(served, log_level="warning", lifespan="off", timeout_graceful_shutdown=5)
        note(f"Open this address to talk to {name}. Add ag-ui or ai-sdk to it for your own front end. Ctrl-C ends it:")
        show_address(guard.address(listener), opens, out)
        with suppress(KeyboardInterrupt):
            asyncio.run(uvicorn.Server(config).serve([listener]))


class _Failures(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        note(f"Error: {for_a_shell(describe(error))}" if error else record.getMessage(), fg="red")


def _guarded(app: ASGIApp, guard: Guard) -> ASGIApp:
    from starlette.datastructures import Headers
    from starlette.responses import PlainTextResponse
    from starlette.routing import Mount, Router

    router = Router([Mount(f"/{guard.token}", app)])

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = guard.refusal(Headers(scope=scope), scope["path"])
        answering = PlainTextResponse(refusal, 403, HEADERS) if refusal else router
        await answering(scope, receive, send)

    return guarded


def _in_this_context(app: ASGIApp) -> ASGIApp:
    """`--model` and `--set` are a `using` block, and some releases of uvicorn start each request outside it."""
    context = copy_context()

    async def inside(scope: Scope, receive: Receive, send: Send) -> None:
        await context.run(asyncio.ensure_future, app(scope, receive, send))

    return inside
