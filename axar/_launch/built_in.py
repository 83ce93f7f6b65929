"""The middleware that declarations and settings turn on by themselves."""

from axar._declare.spec import AgentSpec
from axar._runtime.loop import build_chain
from axar._runtime.middleware import Chain, Middleware
from axar.extraction._cited import has_cited
from axar.middleware._approval import Approval
from axar.middleware._guards import MethodGuards
from axar.middleware._retries import Retries
from axar.middleware._thinking import Thinking

ALWAYS = (Approval(), Thinking(), Retries())


def chain_of(spec: AgentSpec) -> Chain:
    if "chain" not in spec._memo:
        middleware: list[Middleware] = [*spec.middleware, *ALWAYS]
        if spec._guards:
            middleware.append(MethodGuards(spec._guards))
        if has_cited(spec.output_type):
            from axar.extraction._citations import Citations  # Here, so that other agents start faster.

            middleware.append(Citations())
        spec._memo["chain"] = build_chain(middleware)
    chain: Chain = spec._memo["chain"]
    return chain
