"""Which `output` hooks meet a chunk's reply, and which the merged answer."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from axar._request import Reply
from axar._runtime.chain import wrap
from axar._runtime.loop import read
from axar._runtime.middleware import Middleware, NextOutput
from axar._runtime.run import Run
from axar.errors import Retry
from axar.extraction._citations import Citations
from axar.extraction._reasks.middleware import Reasks
from axar.middleware._guards import Guard
from axar.middleware._reflect import Reflect

# These can work with half an answer. All others are promised an `Out`.
_FOR_CHUNKS = (Reflect, Reasks, Citations)


class _Repaired(BaseException):
    """Carries a chunk's data past the hooks that repaired its reply, even one that catches `Exception`."""

    def __init__(self, data: Any) -> None:
        self.data = data


def for_merged_answer(middleware: Sequence[Middleware], innermost: NextOutput) -> NextOutput:
    # A guard checks the merged answer in its `run` hook, where it cannot ask again.
    hooks = [item for item in middleware if not isinstance(item, (*_FOR_CHUNKS, Guard))]
    return wrap("output", hooks, innermost)


def for_chunk(middleware: Sequence[Middleware]) -> NextOutput:
    hooks = [item for item in middleware if isinstance(item, _FOR_CHUNKS)]
    repair = for_merged_answer(middleware, _read_and_leave)
    return wrap("output", hooks, read if repair is _read_and_leave else partial(_read_or_repair, repair))


async def _read_or_repair(repair: NextOutput, run: Run, reply: Reply) -> Any:
    """A reply that cannot be read goes to the other hooks too, since one may correct it before it calls `next`."""
    try:
        return await read(run, reply)
    except Retry:
        try:
            with suppress(Retry):
                await repair(run, reply)
        except _Repaired as repaired:
            return repaired.data
        raise


async def _read_and_leave(run: Run, reply: Reply) -> Any:
    raise _Repaired(await read(run, reply))
