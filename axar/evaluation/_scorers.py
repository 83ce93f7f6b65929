"""The user's own measures of an answer: functions, and agents that judge."""

from __future__ import annotations

import asyncio
import inspect
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, SupportsFloat

from pydantic_core import to_jsonable_python

from axar._declare.spec import spec_of
from axar._launch.start import Driver, Start
from axar._output.values import as_tree
from axar._runtime.drivers import call_user
from axar._runtime.execute import execute
from axar._runtime.middleware import Middleware, traits_of
from axar._runtime.run import Run
from axar.agent import Agent
from axar.batch._files import takes_documents
from axar.documents._document import Document
from axar.errors import DefinitionError
from axar.evaluation._statistics import mean_interval
from axar.results import Usage
from axar.tools._callables import label_of
from axar.tools._tool import is_async

_SCORES = "a bool, a number, or an object with a `score` field"


@dataclass(frozen=True)
class ToolUse:
    """One call of a tool by the agent under test.

    Attributes:
        arguments: As JSON data; empty if the model wrote none that could be read.
        result: What the model was told.
        status: As in `ToolReturn`: `ok`, `error`, `denied` or `unknown`.
    """

    name: str
    arguments: dict[str, Any]
    result: str
    status: str


@dataclass(frozen=True)
class Outcome:
    """What became of one case. A scorer is called with it.

    Attributes:
        index: The case's place, from 0.
        input: As it was given. For a scorer, a file is its `Document`.
        expected: The label as it was given.
        output: The answer; `None` if the case failed.
        error: Why it failed, or `None`.
        tool_calls: The agent's own calls, in order. A subagent's run is one call.
        usage: What the agent used for it.
    """

    index: int
    input: Any = field(repr=False)
    expected: Any
    output: Any
    error: Exception | None
    tool_calls: list[ToolUse]
    usage: Usage = field(repr=False)


@dataclass(frozen=True)
class Score:
    """What one scorer made of the cases.

    Attributes:
        values: Each case's score, by its index. A failed case has 0, and one that the scorer passed over has none.
        reasons: By index, the `reason` that came with a score.
        errors: By index, what the scorer raised. These cases have no score.
    """

    values: dict[int, float] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict, repr=False)
    errors: dict[int, Exception] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        """The mean of `values`; NaN without any."""
        return fmean(self.values.values()) if self.values else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `mean`."""
        return mean_interval(list(self.values.values()))


Scorer = Callable[[Outcome], Any] | Agent[Any, Any]


def tool_use(record: Mapping[str, Any]) -> ToolUse:
    arguments = None
    with suppress(ValueError, RecursionError):
        arguments = json.loads(record["arguments"])
    arguments = arguments if isinstance(arguments, dict) else {}
    return ToolUse(record["name"], arguments, record["result"], record["status"])


def named(scorers: Iterable[Scorer] | Mapping[str, Scorer]) -> dict[str, Scorer]:
    """The scorers by name, checked before anything is paid for."""
    if isinstance(scorers, str) or not isinstance(scorers, Iterable):
        raise DefinitionError("evaluate: scorers is not a list. Put brackets around it.")
    pairs = scorers.items() if isinstance(scorers, Mapping) else [(_name_of(scorer), scorer) for scorer in scorers]
    found: dict[str, Scorer] = {}
    for name, scorer in pairs:
        _check(name, scorer)
        unique = name
        while unique in found:
            unique += "'"
        found[unique] = scorer
    return found


def _name_of(scorer: Any) -> str:
    if isinstance(scorer, Agent):
        return spec_of(scorer).name
    return label_of(scorer, "__name__") or type(scorer).__name__


def _check(name: str, scorer: Any) -> None:
    if isinstance(scorer, Agent):
        answer = spec_of(scorer)._shape.expected
        is_number = answer.numbers or "boolean" in answer.kinds
        if not is_number and "score" not in {*answer.fields, *answer.aliases}:
            raise DefinitionError(f"evaluate: the judge {name} gives no score. Declare its Out as {_SCORES}.")
    elif isinstance(scorer, type) or not callable(scorer):
        raise DefinitionError(f"evaluate: {name} is not a scorer. Give a function, or an instance of an Agent class.")
    elif not _takes_one_argument(scorer):
        raise DefinitionError(
            f"evaluate: the scorer {name} must take one argument. Write `def {name}(case)`, "
            "and read case.input, case.expected, case.output and case.tool_calls."
        )


def _takes_one_argument(function: Callable[..., Any]) -> bool:
    try:
        with suppress(ValueError):  # Some built-in functions have no signature.
            inspect.signature(function).bind(None)
    except TypeError:
        return False
    return True


class Scoring:
    """Puts outcomes before the scorers.

    Each call is made inside a run of `agent` that asks no model. So a judge, also one that a function starts, is a
    nested agent like any other: it keeps its own model, its cost is counted, and budgets and caches apply to it.
    """

    def __init__(self, agent: Any, scorers: Mapping[str, Scorer]) -> None:
        self.scores = {name: Score() for name in scorers}
        self.usage = Usage()
        self._agent = agent
        self._scorers = scorers
        self._middleware: Sequence[Middleware] = ()

    async def run(
        self, outcomes: Sequence[Outcome], middleware: Sequence[Middleware], concurrency: int, progress: bool
    ) -> None:
        from tqdm.auto import tqdm

        self._middleware = middleware
        waiting = iter(outcomes)

        async def work() -> None:
            for outcome in waiting:
                for name in self._scorers:
                    await self._score(name, outcome)
                bar.update()

        with tqdm(desc="Scoring", total=len(outcomes), unit="case", disable=not progress) as bar:
            await asyncio.gather(*(work() for _ in range(min(concurrency, len(outcomes)))))
        for name, score in self.scores.items():
            self.scores[name] = Score(_in_order(score.values), _in_order(score.reasons), _in_order(score.errors))

    async def _score(self, name: str, outcome: Outcome) -> None:
        score = self.scores[name]
        if outcome.error is not None:
            score.values[outcome.index] = 0.0
            return
        try:
            value, reason = _read(name, await self._call(self._scorers[name], outcome))
        except Exception as error:
            score.errors[outcome.index] = error
            return
        if value is not None:
            score.values[outcome.index] = value
        if reason:
            score.reasons[outcome.index] = str(reason)

    async def _call(self, scorer: Scorer, outcome: Outcome) -> Any:
        async def call(run: Run) -> Any:
            if isinstance(scorer, Agent):
                return await scorer.arun(_shown_to(scorer, outcome))
            return await call_user(partial(scorer, outcome), blocking=not is_async(scorer))

        driver = Driver(add=self._middleware, keep=_serves_judges, system="", tools=False, loop=call)
        run = await Start(self._agent).prepare(driver)
        try:
            return (await execute(run)).output
        finally:
            self.usage += run.usage


def _in_order(by_index: dict[int, Any]) -> dict[int, Any]:
    return dict(sorted(by_index.items()))


def _serves_judges(middleware: Middleware) -> bool:
    """Keys, budgets and caches do. A user's hooks, and guards, would take the score for the agent's answer."""
    traits = traits_of(middleware)
    return traits.inherit and traits.place in ("cache", "limits", "key_pool")


def _shown_to(judge: Agent[Any, Any], outcome: Outcome) -> Any:
    input = outcome.input.text if isinstance(outcome.input, Document) else outcome.input
    case = {"input": input, "expected": outcome.expected, "output": outcome.output}
    case["tool_calls"] = as_tree(outcome.tool_calls)
    if takes_documents(spec_of(judge).input_type):
        return json.dumps(to_jsonable_python(as_tree(case), fallback=str), ensure_ascii=False, indent=1)
    return case


def _read(name: str, answer: Any) -> tuple[float | None, Any]:
    """The score in what a scorer gave, and its reason."""
    tree = as_tree(answer)
    value, reason = tree, None
    if isinstance(tree, dict) and "score" in tree:
        value, reason = tree["score"], tree.get("reason")
    if value is None:
        return None, reason
    if not isinstance(value, SupportsFloat) or not math.isfinite(value):
        raise DefinitionError(f"{name}: gave {value!r:.60}, which is not a score. Return {_SCORES}.")
    return float(value), reason
