"""Named sets of ordinary declarations."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Literal, TypeVar, get_args

from axar._checks import check, one_of
from axar._declare.marking import Decorator, mark_class
from axar._declare.marks import PresetMark
from axar.decorators import model, output, use
from axar.errors import DefinitionError

__all__ = ["preset"]

C = TypeVar("C", bound=type)
Name = Literal["balanced", "strict", "fast", "agentic", "classic_safe", "research"]
_KNOWN = one_of(*get_args(Name))


@cache
def _table() -> dict[str, list[Callable[[type], type]]]:
    from axar.middleware import Compaction, Limits, Reflect, TextTools  # Here, to keep `import axar` light.

    return {
        "balanced": [model(temperature=0.3, max_retries=3), use(Compaction())],
        "strict": [model(temperature=0, max_steps=12), output(reasks=0)],
        "fast": [model(thinking=False, max_steps=6, max_retries=1, timeout=30), output(reasks=1)],
        "agentic": [model(max_steps=100, max_retries=4), output(reasks=4), use(Compaction(), Limits(parallel_calls=8))],
        "classic_safe": [model(system_role="user"), output(mode="prompt"), use(TextTools())],
        "research": [model(thinking="high", max_steps=60), use(Compaction(), Reflect(passes=2))],
    }


def preset(name: Name) -> Callable[[C], C]:
    """Give a class a named set of declarations. Whatever it or its ancestors declare themselves wins.

    Args:
        name: `"balanced"`, `"strict"`, `"fast"`, `"agentic"`, `"classic_safe"` or `"research"`.

    Raises:
        DefinitionError: If the name is missing or unknown.

    Example:
        ```python
        @model(max_steps=4)
        @preset("strict")
        class Clerk(Agent):
            pass
        ```
    """
    if isinstance(name, type):
        raise DefinitionError(f"{name.__name__}: @preset needs an argument. Give {_KNOWN.wanted}.")
    check("@preset", _KNOWN, name=name)
    layer = type(name, (), {})
    for declare in _table()[name]:
        declare(layer)
    return Decorator("preset", lambda cls: mark_class(cls, PresetMark(name, layer)))
