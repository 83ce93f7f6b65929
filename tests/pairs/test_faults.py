import asyncio

import pytest

from axar.backends._resolve import resolve
from benchmarks.faults import GOOD, faulty_server, many_runs


@pytest.mark.parametrize("model", ["direct:gpt-4o-mini", "openai:gpt-4o-mini"])
async def test_every_run_ends_in_its_own_answer_or_a_typed_error(model):
    await resolve(model).prepare()
    with faulty_server(seed=1) as (url, replies):
        outcomes = await many_runs(model, url, range(60), at_once=60, timeout=2)
    assert outcomes.keys() <= GOOD
    assert outcomes.total() == 60
    assert outcomes["right"] > 30
    assert replies.keys() == {"good", "429", "500", "reset", "stall", "cut", "html"}
    frames = [frame for task in asyncio.all_tasks() for frame in task.get_stack()]
    assert [frame for frame in frames if frame.f_globals["__name__"].startswith("axar.")] == []
