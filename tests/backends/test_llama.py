"""Both backends against llama.cpp's server."""

import os

import pytest
from pydantic import BaseModel

from axar import Agent, tool, using
from axar.errors import ContextOverflowError

pytestmark = pytest.mark.real_model


@pytest.fixture(params=["openai:smol", "direct:smol"], autouse=True)
def llama(request):
    if not (url := os.environ.get("AXAR_TEST_LLAMA_URL")):
        pytest.skip("needs AXAR_TEST_LLAMA_URL")
    with using(model=request.param, api_base=url, temperature=0, max_tokens=120):
        yield


class Person(BaseModel):
    name: str
    age: int


class Reader(Agent[str, Person]):
    pass


class Plain(Agent):
    pass


def test_typed_output():
    result = Reader().run_detailed("Maria is 31 years old.")
    assert result.output == Person(name="Maria", age=31)
    assert result.usage.input_tokens > 0 and result.usage.cost is None


def test_a_stream():
    with using(max_tokens=20), Plain().stream("Name three fruits.") as stream:
        pieces = list(stream)
    assert len(pieces) > 3 and "".join(pieces).strip() == stream.result.output.strip()
    assert stream.result.usage.output_tokens >= len(pieces)


def test_a_tool_round_trip():
    asked = []

    class Weather(Agent):
        @tool
        def get_weather(self, city: str) -> str:
            """Get the current weather in a city."""
            asked.append(city)
            return "It is 23 degrees and sunny."

    assert "23" in Weather().run("What is the weather in Paris?")
    assert asked == ["Paris"]


def test_overflow():
    with pytest.raises(ContextOverflowError) as caught:
        Plain().run("word " * 20_000)
    assert caught.value.window > 0
