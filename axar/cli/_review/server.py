"""The review page's requests. No path of a file is ever taken from one: a row is asked for by its number."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from axar._output.validators import explain
from axar.cli._loopback import Guard
from axar.cli._review.desk import Change, Desk, Look, Outdated, Pointing
from axar.cli._review.entries import Refused
from axar.cli._review.job import Job
from axar.cli._review.publishing import Publisher
from axar.cli._terminal import describe, note
from axar.errors import AxarError, InputError

_MOST_BYTES = 16 * 2**20
_LONGEST_SIDE = 2000
_QUIET_SECONDS = 0.3


class ReviewServer:
    """Changes are made on the event loop, one after another. Only pictures and the output are made beside it."""

    def __init__(self, output: Path, job: Job) -> None:
        self._output = output
        self._desk = Desk(job)
        self._publisher = Publisher(output, job.answers, self._tell)
        self._has_news = asyncio.Event()
        self._notices: list[str] = []

    def application(self, guard: Guard) -> web.Application:
        application = guard.application(_MOST_BYTES)
        application.middlewares.append(_failures_as_json)
        application.cleanup_ctx.append(self._keeping_the_output_current)
        application.router.add_get("/{token}/", self._page)
        application.router.add_get(r"/{token}/picture/{position:\d{1,9}}/{page:\d{1,9}}", self._picture)
        application.router.add_post("/{token}/look", self._look)
        application.router.add_post("/{token}/change", self._change)
        application.router.add_post("/{token}/pick", self._pick)
        return application

    async def _page(self, request: web.Request) -> web.Response:
        return web.Response(text=self._desk.page(self._output.name), content_type="text/html")

    async def _picture(self, request: web.Request) -> web.Response:
        kept = self._desk.document(int(request.match_info["position"]))
        try:
            content = await asyncio.to_thread(kept.drawn, int(request.match_info["page"]), _LONGEST_SIDE, quality=80)
        except InputError as error:
            return _failure(404, str(error))
        return web.Response(body=content, content_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})

    async def _look(self, request: web.Request) -> web.Response:
        seen = self._desk.look(Look.model_validate_json(await request.read()))
        notices, self._notices = self._notices, []
        return web.json_response(seen | {"notices": notices})

    async def _change(self, request: web.Request) -> web.Response:
        version = self._desk.change(Change.model_validate_json(await request.read()))
        self._has_news.set()
        return web.json_response({"version": version})

    async def _pick(self, request: web.Request) -> web.Response:
        return web.json_response(self._desk.picks(Pointing.model_validate_json(await request.read())))

    async def _keeping_the_output_current(self, application: web.Application) -> AsyncIterator[None]:
        self._has_news.set()  # The last review may have been killed before it had written.
        writer = asyncio.create_task(self._write_after_changes())
        yield
        writer.cancel()
        await asyncio.to_thread(self._publisher.publish_corrections)

    async def _write_after_changes(self) -> None:
        while True:
            await self._has_news.wait()
            await asyncio.sleep(_QUIET_SECONDS)
            self._has_news.clear()
            started = time.monotonic()
            try:
                await asyncio.to_thread(self._publisher.publish_corrections)
            except (AxarError, OSError) as error:
                self._tell(f"Your corrections are saved, but are not yet in the table. {describe(error)}")
            # A large table takes seconds, and must leave most of the time to the page.
            await asyncio.sleep(5 * (time.monotonic() - started))

    def _tell(self, message: str) -> None:
        note(message)
        self._notices.append(message)


@web.middleware
async def _failures_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refused as refusal:
        return _failure(422, str(refusal), choices=refusal.choices)
    except Outdated as error:
        return _failure(409, str(error))
    except ValidationError as error:
        return _failure(400, explain(error))
    except (AxarError, OSError) as error:
        return _failure(500, describe(error))


def _failure(status: int, message: str, **more: Any) -> web.Response:
    return web.json_response({"message": message, **more}, status=status)
