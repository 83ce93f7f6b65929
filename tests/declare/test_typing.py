"""Both type checkers infer what `run` gives, and flag exactly the lines that are marked."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = """
from dataclasses import dataclass
from decimal import Decimal
from typing import assert_type

from pydantic import BaseModel

from axar import *
from axar.backends import Reply, Request
from axar.errors import ApprovalRequired
from axar.messages import PendingCall
from axar.middleware import Middleware, NextModel, Run
from axar.results import Usage
from axar.streams import Stream


class Question(BaseModel):
    text: str


class Advice(BaseModel):
    total: Cited[Decimal]


@model("openai:gpt-4o-mini", temperature=0)
@system_prompt("Rules.")
@output(Advice, reasks=1)
@use()
@toolset(print)
@dataclass
class Support(Agent[Question, Advice]):
    customer: int

    @system_prompt
    def who(self) -> str:
        return ""

    @tool(timeout=1)
    def balance(self, pending: bool) -> Decimal:
        return Decimal(0)


class Plain(Agent):
    pass


class Audit(Middleware, inherit=True):
    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        await next(request)  # wrong
        return assert_type(await next(run, request), Reply)


async def what_users_meet(pause: ApprovalRequired) -> None:
    assert_type(pause.pending, list[PendingCall])
    assert_type(pause.usage, Usage | None)
    with assert_type(Plain().stream("x"), Stream[str]) as stream:
        for text in stream:
            assert_type(text, str)
    async with Plain().astream("x") as astream:
        async for text in astream:
            assert_type(text, str)


async def main(question: Question) -> None:
    agent = Support(7)
    assert_type(agent.run(question), Advice)
    assert_type(agent.run(question).total, Decimal)
    assert_type(await agent.arun(question), Advice)
    assert_type(agent.run_detailed(question), RunResult[Advice])
    assert_type(agent.balance(True), Decimal)
    assert_type(agent.who(), str)
    assert_type(Plain().run("x"), str)
    with agent.stream(question) as stream:
        assert_type(stream.result.output, Advice)
    assert_type(extractor(Advice).run("x"), Advice)
    assert_type(extractor(Question | Advice).run("x"), Question | Advice)
    assert_type(Conversation(agent).run(question), Advice)
    assert_type(run_batch(agent, [question])[0].output, Advice | None)
    agent.run("text")  # wrong
    Plain().run(question)  # wrong
    Support("7")  # wrong
    Conversation(agent).run("text")  # wrong
    model("openai:gpt-4o-mini", temprature=0)  # wrong
"""
ROOT = Path(__file__).parents[2]


def mypy(file):
    out = subprocess.run([sys.executable, "-m", "mypy", str(file)], capture_output=True, text=True, cwd=ROOT).stdout
    return {int(line) for line in re.findall(rf"{file.name}:(\d+): error", out)}, out


def pyright(file):
    config = {"extraPaths": [str(ROOT)], "reportWildcardImportFromLibrary": False}
    (file.parent / "pyrightconfig.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable, file.name]
    out = subprocess.run(command, capture_output=True, text=True, cwd=file.parent).stdout
    return {item["range"]["start"]["line"] + 1 for item in json.loads(out)["generalDiagnostics"]}, out


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_types_are_inferred_and_wrong_inputs_flagged(checker, tmp_path, monkeypatch):
    monkeypatch.setenv("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1")  # Or it asks the network for a newer version.
    file = tmp_path / "usage.py"
    file.write_text(SOURCE)
    flagged, out = checker(file)
    assert flagged == {n for n, line in enumerate(SOURCE.split("\n"), 1) if line.endswith("# wrong")}, out
