"""Keeping a long history within the model's window."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import get_args

from axar._checks import check, optional, whole_number
from axar._request import Backend, Reply, Request
from axar._runtime.middleware import Middleware, NextModel, NextRun, Rank
from axar._runtime.run import Run
from axar.backends._resolve import check_model
from axar.compaction import Strategy, estimate_tokens
from axar.compaction._summariser import Summariser, summarise
from axar.compaction._view import View
from axar.errors import ContextOverflowError, DefinitionError, ModelError, OutputError
from axar.events import Compacted


class Compaction(Middleware):
    """Shortens what the model sees of a long history, to half of the budget. The record itself stays whole.

    It acts when a request would pass the budget, and when the provider says that one is too long.

    Args:
        max_tokens: The budget for a whole request, in estimated tokens. By default `share` of the model's window.
        strategy: `drop_oldest`; `drop_nonessential`, for old tool traffic and thoughts; `summarize`; or `hybrid`,
            which drops the nonessential if that is enough, and else summarises.
        share: The part of the window that is the default budget.
        model: Writes the summaries; the agent's own by default.
    """

    _rank = Rank.COMPACTION

    def __init__(
        self,
        max_tokens: int | None = None,
        strategy: Strategy = "hybrid",
        *,
        share: float = 0.75,
        model: str | Backend | None = None,
    ) -> None:
        check("Compaction", optional(whole_number(1)), max_tokens=max_tokens)
        if strategy not in get_args(Strategy):
            raise DefinitionError(f"Compaction: {strategy!r} is no strategy. They are {', '.join(get_args(Strategy))}.")
        if not isinstance(share, (int, float)) or not 0 < share <= 1:
            raise DefinitionError(f"Compaction: share={share!r} is not allowed. Give a number above 0, up to 1.")
        check_model("Compaction", model, {})
        self._max_tokens, self._strategy, self._share, self._model = max_tokens, strategy, share, model

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        if isinstance(run.agent, Summariser) or in_force(run) is not self:
            return await next(run, request)
        view, window = View.load(run.transcript, request.messages), (await request.backend.info()).window
        if view.tokens() > (budget := self._budget(request, window)) and self not in run.state:
            try:
                view = await self._compact(run, request, view, budget, window)
            except (ModelError, OutputError) as error:
                run.state[self] = error  # The request may well fit as it is, and one try a run is enough.
                run.warn(f"The history was not compacted, because its summary failed: {error}")
        if view.tokens() > budget:
            run.warn("A request was over the compaction budget. Raise it, or shorten the prompt and tool results.")
        while True:
            try:
                return await next(run, replace(request, messages=view.messages()))
            except ContextOverflowError as error:
                window = error.window or window
                budget = min(self._budget(request, window), view.tokens())
                shorter = await self._compact(run, request, view, budget, window)
                if shorter is view:
                    raise
                view = shorter
                run.retrying(error)

    async def _by_hand(self, run: Run) -> Compacted | None:
        request = run.request()
        view, window = View.load(run.transcript, request.messages), (await request.backend.info()).window
        shorter = await self._compact(run, request, view, min(self._budget(request, window), view.tokens()), window)
        return None if shorter is view else self._event(request, view, shorter)

    def _budget(self, request: Request, window: int | None) -> float:
        """The tokens that the messages may take."""
        budget: float = self._max_tokens or math.inf
        if window:
            free = max(window - (request.settings.max_tokens or 0), window / 2)
            budget = min(self._max_tokens or window * self._share, free)
        return budget - _fixed_tokens(request)

    async def _compact(self, run: Run, request: Request, view: View, budget: float, window: int | None) -> View:
        """A view of about half the budget, or `view` itself if nothing more can go."""
        strategy, room, new = self._strategy, budget / 2, view
        if strategy in ("drop_nonessential", "hybrid"):
            # A model that loses this turn's calls without a summary is apt to make them again.
            new = view.thinned(room, within_turn=strategy != "hybrid")
        if strategy == "summarize" or (strategy == "hybrid" and new.tokens() > room):
            new = new.shortened(room / 2)
            new = await summarise(run, view, new, room / 2, self._model, window)
        elif strategy == "drop_oldest" or new.tokens() > budget * 0.75:
            new = new.shortened(room - estimate_tokens(new.recap))
        if new.cut == view.cut and new.tokens() == view.tokens():
            return view
        if strategy == "drop_nonessential" and new.cut > view.cut:
            run.warn("Dropping tool traffic and thoughts was not enough, so the oldest exchanges were dropped too.")
        new.remember(run.transcript)
        run.counts.compactions += 1
        run.emit(self._event(request, view, new))
        return new

    def _event(self, request: Request, old: View, new: View) -> Compacted:
        fixed = _fixed_tokens(request)
        return Compacted(self._strategy, fixed + old.tokens(), fixed + new.tokens())


class Recall(Middleware):
    """Applies a stored compaction for an agent that has no `Compaction` of its own."""

    _rank = Rank.COMPACTION

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        return await next(run, replace(request, messages=View.load(run.transcript, request.messages).messages()))


def in_force(run: Run) -> Compaction | None:
    """The one that acts, if there are several: that of `using` comes before the agent's own."""
    return next((item for item in run.chain.middleware if isinstance(item, Compaction)), None)


def by_hand(run: Run, strategy: Strategy | None) -> NextRun:
    """What stands in for the loop to compact now, with the options of the agent's `Compaction` if it has one."""
    own = in_force(run) or Compaction()
    return Compaction(own._max_tokens, strategy or own._strategy, share=own._share, model=own._model)._by_hand


def _fixed_tokens(request: Request) -> int:
    tools = [f"{tool.name} {tool.description} {tool.parameters}" for tool in request.tools]
    return estimate_tokens("".join([request.system, *tools, str(request.output.schema) if request.output else ""]))
