"""What each built-in middleware that shapes a row adds to a checkpoint's keys, and the names that models are given.

The spellings are those of the first release's classes and attributes. To make a new option count, add it here and
leave it out while it has its default, so that no earlier key changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from axar.messages import Message

# Middleware in other places decides whether there is an answer, and not what it is.
SHAPING_PLACES = (
    "outermost",
    "guards",
    "user",
    "learning",
    "chunking",
    "reflection",
    "compaction",
    "text_tools",
    "innermost",
)
# The names of the answers that `Reflect` and `SafetyGuard` ask for.
REVIEW = "Review"
VERDICT = "Verdict"


class Identity(NamedTuple):
    """Of `options`, only strings and numbers count: a model given as a `Backend` object does not."""

    name: str
    options: dict[str, Any]
    examples: Sequence[Message] = ()


def extraction(examples: Sequence[Message]) -> Identity:
    return Identity("Extraction", {}, examples)


def page_images() -> Identity:
    return Identity("PageImages", {})


def learned(digest: str) -> Identity:
    return Identity("Learned", {"digest": digest})


def chunked(max_tokens: int | None, overlap: int) -> Identity:
    return Identity("Chunked", {"max_tokens": max_tokens, "overlap": overlap})


def reflect(passes: int) -> Identity:
    return Identity("Reflect", {"passes": passes})


def compaction(max_tokens: int | None, strategy: str, share: float, model: Any) -> Identity:
    return Identity("Compaction", {"_max_tokens": max_tokens, "_strategy": strategy, "_share": share, "_model": model})


def text_tools(guidance: str) -> Identity:
    return Identity("TextTools", {"guidance": guidance})


def method_guards() -> Identity:
    return Identity("MethodGuards", {})


def safety_guard(policy: str, model: Any) -> Identity:
    return Identity("SafetyGuard", {"_policy": policy, "_model": model})


def method_check(stage: str, attribute: str) -> str:
    """A check that a row has passed. These are kept with the row, since the first release's keys do not hold them."""
    return f"method:{stage}:{attribute}"


def safety_check(stage: str, policy: str, violation: str) -> str:
    digest = sha256(policy.encode(errors="surrogatepass")).hexdigest()[:8]
    return f"safety:{stage}:{digest}:{violation}"


def unchecked(wanted: Sequence[str], passed: Sequence[str] | None) -> set[str]:
    """Those of the `wanted` checks that a stored row has yet to pass."""
    if passed is None:
        # The first release kept no record. Its judges' verdicts are paid for, so they stand; methods can run again.
        return {check for check in wanted if check.startswith("method:")}
    return set(wanted) - set(passed)
