import asyncio

import pytest


def _streamed(agent, given, read):
    with agent.stream(given) as stream:
        list(read(stream))
    return stream.result


async def _astreamed(agent, given):
    async with agent.astream(given) as stream:
        async for _ in stream.events():
            pass
    return stream.result


WAYS = {
    "sync": lambda agent, given: agent.run_detailed(given),
    "async": lambda agent, given: asyncio.run(agent.arun_detailed(given)),
    "stream": lambda agent, given: _streamed(agent, given, iter),
    "astream-events": lambda agent, given: asyncio.run(_astreamed(agent, given)),
}


@pytest.fixture(params=WAYS)
def drive(request):
    """Runs an agent to its result, in each of the ways in turn."""
    return WAYS[request.param]
