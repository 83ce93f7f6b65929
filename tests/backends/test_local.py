import asyncio
import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel

from axar import Agent, Attachment, model, output, system_prompt, tool, toolset, using
from axar.backends import Request, Settings, ToolSchema
from axar.backends._resolve import resolve
from axar.errors import ContextOverflowError, DefinitionError, InputError, ModelError, TruncatedError
from axar.messages import Message
from axar.tools import ProviderTool

SMOL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
real = pytest.mark.real_model


class Person(BaseModel):
    name: str
    age: int


@model(SMOL, temperature=0)
@system_prompt("Extract the person.")
class Reader(Agent[str, Person]):
    pass


@model(SMOL, temperature=0, max_tokens=60)
class Forecaster(Agent):
    @tool
    def weather(self, city: str) -> str:
        """Get the weather in a city."""
        return f"It is 17 degrees in {city}."


def test_without_the_extra_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    with using(model="local:some/model"), pytest.raises(DefinitionError, match='pip install "mistralrs>='):
        Agent().run("x")


def test_a_folder_that_is_no_model(tmp_path):
    with using(model=f"local:{tmp_path}"):
        with pytest.raises(DefinitionError, match="has no config.json"):
            Agent().run("x")
        (tmp_path / "config.json").write_text(json.dumps({"max_position_embeddings": 99}))
        assert asyncio.run(resolve(f"local:{tmp_path}").info()).window == 99
        with pytest.raises(DefinitionError, match="cannot be loaded"):
            Agent().run("x")


def test_a_name_that_is_no_repository():
    with using(model="local:a/b/c"), pytest.raises(ModelError, match="cannot be downloaded"):
        Agent().run("x")


@real
def test_typed_output_from_several_threads():
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(Reader().run_detailed, ["Maria Lopez is 34 years old.", "Kenji Sato, 28, is a cook."]))
    assert [r.output for r in results] == [Person(name="Maria Lopez", age=34), Person(name="Kenji Sato", age=28)]
    assert results[0].usage.output_tokens > 0 == results[0].usage.cost
    assert pickle.loads(pickle.dumps(resolve(SMOL))).name == SMOL


@real
def test_a_streamed_typed_run():
    with Reader().stream("Maria Lopez is 34 years old.") as stream:
        partials = list(stream)
    assert partials[0].age is None
    assert len({p.name for p in partials}) > 1
    assert stream.result.output == Person(name="Maria Lopez", age=34)


@real
def test_a_tool_round_trip():
    result = Forecaster().run_detailed("What is the weather in Oslo?")
    assert result.messages[2].text == "It is 17 degrees in Oslo."
    assert "17" in result.output


@real
@pytest.mark.parametrize("mode", ["native", "tool"])
def test_decoding_is_constrained(mode):
    @model(SMOL, temperature=0, seed=1)
    @output(mode=mode, reasks=0)
    class Picker(Agent[str, Literal["xq1", "xq2"]]):
        pass

    result = Picker().run_detailed("Tell me a story.")
    assert result.output in ("xq1", "xq2")
    assert any("seed" in warning for warning in result.warnings)


@real
def test_limits_and_refusals():
    with using(max_tokens=3):
        for agent in (Reader(), Forecaster()):
            with pytest.raises(TruncatedError):
                agent.run("Maria Lopez is 34 and asks for the weather in Oslo.")
    with pytest.raises(ContextOverflowError) as caught:
        Reader().run("many words " * 9000)
    assert caught.value.window == 8192
    with pytest.raises(InputError, match="no attachments"):
        Reader().run("x", attachments=[Attachment.from_bytes(b"x", "image/png")])
    with using(extra={"nonsense": 1}), pytest.raises(ModelError, match="nonsense"):
        Reader().run("x")
    with pytest.raises(DefinitionError, match="no provider tools"):
        toolset(ProviderTool("web_search"))(type(Agent)("Searcher", (Reader,), {}))().run("x")


@real
def test_leaving_a_stream_frees_the_model():
    with using(model=SMOL, extra={"ignore_eos": True}), Agent().stream("Count for ever.") as stream:
        next(iter(stream))
    assert Reader().run("Maria Lopez is 34 years old.").age == 34


@real
def test_text_that_has_no_utf_8_form_does_not_fail_a_request():
    odd = "caf\udce9 \0"
    tools = [ToolSchema("t", odd, {"type": "object", "properties": {"q": {"enum": [odd]}}})]
    request = Request(resolve(SMOL), odd, [Message.user(odd, name=odd)], Settings(max_tokens=5, stop=odd), tools)
    assert asyncio.run(request.backend.complete(request)).usage.output_tokens > 0


FORKS = """
import os, sys, threading
from axar import Agent, using
from axar.errors import ContextOverflowError

def generate(started):
    with using(model=sys.argv[1], max_tokens=100, extra={"ignore_eos": True}), Agent().stream("Count.") as stream:
        for _ in stream:
            started.set()

with using(model=sys.argv[1], max_tokens=4, temperature=0):
    expected = Agent().run("Hi")
    started = threading.Event()
    busy = threading.Thread(target=generate, args=[started])
    busy.start()
    started.wait()
    if os.fork() == 0:
        with using(max_tokens=500), Agent().stream("Count for ever.") as stream:
            next(iter(stream))
        try:
            Agent().run("many words " * 9000)
        except ContextOverflowError as error:
            print(error.window, Agent().run("Hi") == expected, flush=True)
        sys.exit()
    busy.join()
    print(os.wait()[1], Agent().run("Hi") == expected)
"""


@real
def test_a_child_that_is_forked_during_a_generation_can_use_the_model():
    command = [sys.executable, "-W", "ignore:This process:DeprecationWarning", "-c", FORKS, SMOL]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=240)
    assert (done.stderr, done.stdout) == ("", "8192 True\n0 True\n")
