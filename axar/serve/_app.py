"""The routes."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from axar._checks import Rule, check, instance_of, optional, whole_number
from axar._output.validators import explain
from axar._runtime.logs import log
from axar.conversation import Conversation
from axar.errors import AxarError, ConflictError, DefinitionError, InputError
from axar.messages import PendingCall
from axar.serve import _ag_ui, _ai_sdk
from axar.serve._ask import Ask, checked_id
from axar.serve._chat import Chat
from axar.serve._failures import Refusal, failure
from axar.serve._follower import Writer
from axar.serve._json import to_json, without_halves
from axar.serve._page import page_routes
from axar.serve._response import EventStream

T = TypeVar("T")
OpenChat = Callable[[Request, str], Awaitable[Conversation[Any, Any]] | Conversation[Any, Any]]
MayApprove = Callable[[Request, PendingCall], Awaitable[bool] | bool]

# Clients send their whole history each time, with its attachments.
MAX_BYTES = 32 * 2**20
_FUNCTION = Rule(callable, "a function", secret=True)


def chat_app(
    open_chat: OpenChat, *, may_approve: MayApprove | None = None, page: str | None = None, max_bytes: int = MAX_BYTES
) -> Starlette:
    """An ASGI app that serves conversations at `POST /ag-ui` and `POST /ai-sdk`.

    Args:
        open_chat: Takes the request and the client's id for the thread, and gives the `Conversation`. This is where
            you check who is asking: raise Starlette's `HTTPException` to refuse. It is called for every request.
        may_approve: Takes the request and a `PendingCall` that it approves, with any changes to its arguments.
            By default, whoever can open a thread may.
        page: The title of a small chat page to serve at `/`, for trying an agent out. By default there is none.
        max_bytes: The largest body that is read.

    Example:
        ```python
        async def open_chat(request, thread_id):
            user = await current_user(request)
            return Conversation(Support(user), f"{user.id}/{thread_id}", store)

        app.mount("/chat", chat_app(open_chat))
        ```
    """
    check("chat_app", _FUNCTION, open_chat=open_chat)
    check("chat_app", optional(_FUNCTION), may_approve=may_approve)
    check("chat_app", optional(instance_of(str, "the page's title")), page=page)
    check("chat_app", whole_number(1), max_bytes=max_bytes)
    endpoints = _Endpoints(open_chat, may_approve)
    routes = [
        Route("/ag-ui", endpoints.ag_ui, methods=["POST"]),
        Route("/ag-ui/{thread:path}/stop", endpoints.stop, methods=["POST"]),
        Route("/ai-sdk", endpoints.ai_sdk, methods=["POST"]),
        Route("/ai-sdk/{thread:path}/stop", endpoints.stop, methods=["POST"]),
        Route("/ai-sdk/{thread:path}/stream", endpoints.reconnect),
        Route("/ai-sdk/{thread:path}/messages", endpoints.messages),
    ]
    if page is not None:
        routes += page_routes(page)
    handlers: dict[Any, Any] = {Refusal: _refused, AxarError: _failed}
    return Starlette(routes=routes, exception_handlers=handlers, max_body_size=max_bytes)


class _Endpoints:
    def __init__(self, open_chat: OpenChat, may_approve: MayApprove | None) -> None:
        self._open_chat = open_chat
        self._may_approve = may_approve

    async def ag_ui(self, request: Request) -> Response:
        return await self._respond(request, _ag_ui.read)

    async def ai_sdk(self, request: Request) -> Response:
        return await self._respond(request, _ai_sdk.read)

    async def reconnect(self, request: Request) -> Response:
        chat = await self._open(request, request.path_params["thread"])
        following = await chat.reconnect()
        return EventStream(chat, following, _ai_sdk.Chunks()) if following else Response(status_code=204)

    async def messages(self, request: Request) -> Response:
        chat = await self._open(request, request.path_params["thread"])
        body = to_json(list(_ai_sdk.messages_of(await chat.thread())))
        return Response(body, media_type="application/json", headers={"Cache-Control": "no-store"})

    async def stop(self, request: Request) -> Response:
        chat = await self._open(request, request.path_params["thread"])
        await chat.stop()
        return Response(status_code=204)

    async def _respond(self, request: Request, read: Callable[[bytes], tuple[Ask, Writer]]) -> Response:
        # A form on another site can send a user's cookies with any other type, but not with this one.
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Refusal(415, "input", "Send the body with Content-Type: application/json.")
        try:
            ask, writer = read(without_halves(await request.body()))
        except ValidationError as error:
            raise Refusal(400, "input", f"The body does not follow the protocol. {explain(error)}") from None
        except InputError as error:
            raise Refusal(400, "input", str(error)) from None
        chat = await self._open(request, ask.thread_id)
        return EventStream(chat, await chat.respond(ask, partial(self._is_allowed, request)), writer)

    async def _open(self, request: Request, thread_id: str) -> Chat:
        try:
            checked_id(thread_id, "thread's id")
        except InputError as error:
            raise Refusal(400, "input", str(error)) from None
        conversation = await _call(self._open_chat, request, thread_id)
        if not isinstance(conversation, Conversation):
            gave = type(conversation).__name__
            raise DefinitionError(f"chat_app: open_chat gave {gave}. Return a Conversation, or raise HTTPException.")
        return Chat(conversation)

    async def _is_allowed(self, request: Request, call: PendingCall) -> bool:
        return self._may_approve is None or await _call(self._may_approve, request, call) is True


async def _call(function: Callable[..., Awaitable[T] | T], *arguments: Any) -> T:
    """A plain function may query a database, so it is called on a thread."""
    is_async = inspect.iscoroutinefunction(function)
    result = function(*arguments) if is_async else await run_in_threadpool(function, *arguments)
    return await result if inspect.isawaitable(result) else result


def _refused(request: Request, refusal: Refusal) -> Response:
    return JSONResponse({"code": refusal.code, "message": str(refusal)}, refusal.status)


def _failed(request: Request, error: AxarError) -> Response:
    is_conflict = isinstance(error, ConflictError)
    if not is_conflict:
        log.error("chat_app: a request failed.", exc_info=error)
    ending = failure(error)
    return JSONResponse({"code": ending.code, "message": ending.message}, 409 if is_conflict else 500)
