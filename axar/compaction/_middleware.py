"""`Compaction`, written with only the parts of `Run` that users' middleware has too."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import get_args

from axar._checks import above_zero, check, one_of, optional, whole_number
from axar._stored import identities
from axar._tokens import fixed_tokens
from axar.backends import Backend, ModelInfo, Reply, Request
from axar.backends._resolve import check_model, resolve
from axar.compaction import Strategy, estimate_tokens
from axar.compaction._summariser import Summariser, summarise
from axar.compaction._view import View
from axar.errors import ContextOverflowError, ModelError, OutputError
from axar.events import Compacted
from axar.middleware import Middleware, NextModel, Run


@dataclass(frozen=True)
class Policy:
    """When and how a history is shortened."""

    max_tokens: int | None = None
    strategy: Strategy = "hybrid"
    share: float = 0.75
    model: str | Backend | None = None

    def budget(self, request: Request, window: int | None) -> float:
        """The tokens that the messages may take."""
        whole: float = self.max_tokens or math.inf
        if window:
            reply_tokens = min(request.settings.max_tokens or 0, window / 2)
            whole = min(self.max_tokens or window * self.share, window - reply_tokens)
        return whole - fixed_tokens(request)

    async def compact(self, run: Run, request: Request, view: View, budget: float, window: int | None) -> View:
        """A view of about half the budget, or `view` itself if nothing more can go."""
        shorter = await self._shorten(run, request, view, budget, window)
        if shorter.cut == view.cut and shorter.tokens() == view.tokens():
            return view
        if self.strategy == "drop_nonessential" and shorter.cut > view.cut:
            run.warn("Dropping tool traffic and thoughts was not enough, so the oldest exchanges were dropped too.")
        shorter.save(run.message_notes)
        run.counts.compactions += 1
        run.emit(self.event(request, view, shorter))
        return shorter

    async def halve(self, run: Run, request: Request, view: View, window: int | None) -> View:
        """Compact whether or not the request seems to be over its budget."""
        budget = min(self.budget(request, window), view.tokens())
        return await self.compact(run, request, view, budget, window)

    def event(self, request: Request, old: View, new: View) -> Compacted:
        fixed = fixed_tokens(request)
        return Compacted(self.strategy, fixed + old.tokens(), fixed + new.tokens())

    async def _shorten(self, run: Run, request: Request, view: View, budget: float, window: int | None) -> View:
        room = budget / 2
        shorter = view
        if self.strategy in ("drop_nonessential", "hybrid"):
            # A model that loses this turn's calls without a summary is apt to make them again.
            shorter = view.thinned(room, within_turn=self.strategy != "hybrid")
        if self.strategy == "summarize" or (self.strategy == "hybrid" and shorter.tokens() > room):
            info = await self._summarisers_info(request, window)
            return await summarise(run, view, shorter.shortened(room / 2), room / 2, self.model, info)
        if self.strategy == "drop_oldest" or shorter.tokens() > budget * 0.75:
            return shorter.shortened(room - estimate_tokens(shorter.recap))
        return shorter

    async def _summarisers_info(self, request: Request, window: int | None) -> ModelInfo:
        if self.model:
            return await resolve(self.model).info()
        return replace(await request.backend.info(), window=window)  # An overflow may have shown the real window.


class Compaction(Middleware, place="compaction"):
    """Shortens what the model sees of a long history, to half of the budget. The record itself stays whole.

    It acts when a request would pass the budget, and when the provider says that one is too long.

    Args:
        max_tokens: The budget for a whole request, in estimated tokens. By default `share` of the model's window.
        strategy: `drop_oldest`; `drop_nonessential`, for old tool traffic and thoughts; `summarize`; or `hybrid`,
            which drops the nonessential if that is enough, and else summarises.
        share: The part of the window that is the default budget.
        model: Writes the summaries; the agent's own by default.

    Raises:
        DefinitionError: An option is not valid.

    Example:
        ```python
        @use(Compaction(max_tokens=4000, strategy="summarize"))
        class Support(Agent):
            pass
        ```
    """

    def __init__(
        self,
        max_tokens: int | None = None,
        strategy: Strategy = "hybrid",
        *,
        share: float = 0.75,
        model: str | Backend | None = None,
    ) -> None:
        check("Compaction", optional(whole_number(1)), max_tokens=max_tokens)
        check("Compaction", one_of(*get_args(Strategy)), strategy=strategy)
        check("Compaction", above_zero(1), share=share)
        check_model("Compaction", model, {})
        self._axar_policy = Policy(max_tokens, strategy, share, model)

    def _axar_identity(self) -> identities.Identity:
        policy = self._axar_policy
        return identities.compaction(policy.max_tokens, policy.strategy, policy.share, policy.model)

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        if isinstance(run.agent, Summariser) or _outermost(run) is not self:
            return await next(run, request)
        policy = self._axar_policy
        window = (await request.backend.info()).window
        view = await self._within_budget(run, request, window)
        while True:
            try:
                return await next(run, replace(request, messages=view.messages()))
            except ContextOverflowError as error:
                window = error.window or window
                shorter = await policy.halve(run, request, view, window)
                if shorter is view:
                    raise
                view = shorter
                run.retrying(error)

    async def _within_budget(self, run: Run, request: Request, window: int | None) -> View:
        view = View.load(run.message_notes, request.messages)
        budget = self._axar_policy.budget(request, window)
        has_failed = self in run.state
        if view.tokens() > budget and not has_failed:
            try:
                view = await self._axar_policy.compact(run, request, view, budget, window)
            except (ModelError, OutputError) as error:
                run.state[self] = error  # The request may well fit as it is, and one try a run is enough.
                run.warn(f"The history was not compacted, because its summary failed: {error}")
        if view.tokens() > budget:
            run.warn("A request was over the compaction budget. Raise it, or shorten the prompt and tool results.")
        return view


class Recall(Middleware, place="compaction"):
    """Applies a conversation's stored compaction, for an agent that has no `Compaction` of its own."""

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        if any(isinstance(item, Compaction) for item in run.middleware):  # An agent that took over has brought one.
            return await next(run, request)
        view = View.load(run.message_notes, request.messages)
        return await next(run, replace(request, messages=view.messages()))


def policy_for(middleware: list[Middleware], strategy: Strategy | None) -> Policy:
    """The policy of an agent's `Compaction`, or else the default one, with `strategy` if that is given."""
    check("compact", optional(one_of(*get_args(Strategy))), strategy=strategy)
    policies = (item._axar_policy for item in middleware if isinstance(item, Compaction))
    policy = next(policies, Policy())
    return replace(policy, strategy=strategy or policy.strategy)


async def compact_now(run: Run, request: Request, policy: Policy) -> Compacted | None:
    """Halve what the model would see in `request`. Give the sizes, or `None` if nothing could go."""
    view = View.load(run.message_notes, request.messages)
    window = (await request.backend.info()).window
    shorter = await policy.halve(run, request, view, window)
    return None if shorter is view else policy.event(request, view, shorter)


def _outermost(run: Run) -> Compaction:
    """The one that acts, if there are several: that of `using` comes before the agent's own."""
    return next(item for item in run.middleware if isinstance(item, Compaction))
