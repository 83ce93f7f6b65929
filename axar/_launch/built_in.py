"""The middleware that declarations and settings turn on by themselves.

This is the one file that imports from a higher layer. What it names there imports nothing of `_launch` in turn.
"""

from axar._declare.marks import HandoffMark
from axar._declare.spec import AgentSpec
from axar._declare.unused import warn_that_nothing_is_cited
from axar._launch.handoffs import HANDOFFS
from axar._runtime.middleware import Middleware
from axar.middleware._approval import Approval
from axar.middleware._external import ExternalTools
from axar.middleware._final import FinalTools
from axar.middleware._retries import Retries
from axar.middleware._thinking import Thinking

_ALWAYS = (Approval(), ExternalTools(), Thinking(), Retries())
_FINAL_TOOLS = FinalTools()


def middleware_of(agent: object, spec: AgentSpec) -> list[Middleware]:
    """What the class declares, and then the built-in middleware that it needs."""
    if "middleware" not in spec._memo:
        spec._memo["middleware"] = [*spec.middleware, *_ALWAYS, *_turned_on(agent, spec)]
    middleware: list[Middleware] = spec._memo["middleware"]
    return middleware


def _turned_on(agent: object, spec: AgentSpec) -> list[Middleware]:
    """Most are imported late, so that an agent without them starts faster."""
    middleware: list[Middleware] = []
    tools_may_vary = bool(spec._sources or spec._methods)
    if tools_may_vary or any(tool.final for tool in spec.tools.values()):
        middleware.append(_FINAL_TOOLS)
    if any(isinstance(mark, HandoffMark) for mark in spec._methods.values()):
        middleware.append(HANDOFFS)
    middleware += method_guards_of(spec)
    if _is_cited(spec):
        from axar.extraction._citations import Citations
        from axar.extraction._reasks.middleware import REASKS

        middleware += [Citations(), REASKS]
    else:
        warn_that_nothing_is_cited(type(agent))
    return middleware


def method_guards_of(spec: AgentSpec) -> list[Middleware]:
    """A new middleware that calls the `@guard` methods, if there are any."""
    if not spec._guards:
        return []
    from axar.middleware._guards import MethodGuards

    return [MethodGuards(spec._guards)]


def _is_cited(spec: AgentSpec) -> bool:
    if spec.output_type is str:
        return False
    from axar.extraction._cited import has_cited

    return has_cited(spec.output_type)
