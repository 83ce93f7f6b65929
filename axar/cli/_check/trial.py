"""One try of one ability, and the ways in which it can come out."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from axar import Agent, output
from axar._request import Mode
from axar.backends import ModelInfo
from axar.results import RunResult, Usage

Out = TypeVar("Out")
# ok: it works. set: it works with a fix. failed: the provider refused it, or broke. weak: the requests went through,
# and the model's answer was wrong. lacks: the model or its server does not have the ability.
Verdict = Literal["ok", "set", "failed", "weak", "lacks"]


@dataclass(frozen=True)
class Finding:
    """How an ability came out. `is_about_form` marks a weak answer that asking in another way might mend."""

    verdict: Verdict
    detail: str
    is_about_form: bool = False
    warnings: tuple[str, ...] = ()


@dataclass
class Trial:
    """Runs an ability's agents, and keeps what they used and warned of."""

    info: ModelInfo
    mode: Mode | None = None
    usage: Usage = field(default_factory=Usage)
    warnings: list[str] = field(default_factory=list)

    def agent(self, cls: type[Agent[str, Out]]) -> Agent[str, Out]:
        """An instance that asks in this trial's mode, and asks again only once."""
        subclass: type[Agent[str, Out]] = type(cls.__name__, (cls,), {})
        return output(mode=self.mode, reasks=1)(subclass)()

    def run(self, agent: Agent[str, Out], question: str, **options: Any) -> RunResult[Out]:
        return self.keep(agent.run_detailed(question, **options))

    def keep(self, result: RunResult[Out]) -> RunResult[Out]:
        self.usage += result.usage
        self.warnings += result.warnings
        return result


def quoted(answer: object) -> str:
    """The start of what a model said."""
    text = " ".join(str(answer).split())
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


def has_all(answer: str, words: Iterable[str]) -> bool:
    return all(word in answer.lower() for word in words)
