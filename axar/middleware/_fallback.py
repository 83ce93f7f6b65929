"""Other models to ask when the first cannot answer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

from axar._request import Backend, Reply, Request
from axar._runtime.middleware import Middleware, NextModel
from axar._runtime.run import Run, plan_of
from axar._settings import ENDPOINT, SettingArgs
from axar.backends._destination import provider_prefix
from axar.backends._resolve import check_model, resolve
from axar.errors import ContextOverflowError, DefinitionError, ModelError, RateLimitError

_NEEDS_MODELS = "Fallback: needs models. Give each as a name, or as a pair (name, {settings})."


class Fallback(Middleware, place="fallback"):
    """Asks other models, in order, after an outage, a rate limit or an overflow. A run stays with the one that answers.

    Each keeps the agent's settings, except `api_key`, `api_base` and `extra`.

    Args:
        *models: Each is a model as for `@model`, or a pair of one and a dict of its own settings.
        **settings: Settings for all of them.

    Raises:
        DefinitionError: A model or a setting is not valid, or one key would go to several providers.

    Example:
        ```python
        @use(Fallback("direct:spare", api_base="http://localhost:8000/v1"))
        class Support(Agent):
            pass
        ```
    """

    def __init__(
        self, *models: str | Backend | tuple[str | Backend, Mapping[str, Any]], **settings: Unpack[SettingArgs]
    ) -> None:
        if not models:
            raise DefinitionError(_NEEDS_MODELS)
        self._models = tuple(_with_settings(item, settings) for item in models)
        providers = {provider_prefix(backend) for backend, _ in self._models}
        if settings.keys() & ENDPOINT and len(providers) > 1:
            raise DefinitionError(
                "Fallback: one api_key, api_base or extra would go to several providers. "
                "Give each model its own, as a pair (name, {settings})."
            )

    def __repr__(self) -> str:
        return f"Fallback({', '.join(repr(backend.name) for backend, _ in self._models)})"

    @property
    def backends(self) -> Sequence[tuple[Backend, Mapping[str, Any]]]:
        """Each model that it falls back to, with that model's own settings."""
        return self._models

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        # Position 0 is the agent's own model. Going back to it on every step would wait out the outage each time,
        # and lose the provider's prompt cache.
        first = run.state.get(self._state_key(run), 0)
        count = len(self._models) + 1
        *earlier, last = [(first + step) % count for step in range(count)]
        failures: list[str] = []
        for position in earlier:
            try:
                return await self._ask(run, request, next, position, failures)
            except ModelError as error:
                # A mistake in the agent's own key or settings should be seen; a broken spare should not end the search.
                if position == 0 and not _another_model_may_do(error):
                    raise
                run.retrying(error)
                failures.append(str(error))
        try:
            return await self._ask(run, request, next, last, failures)
        except ModelError as error:
            for failure in failures:
                error.add_note(f"Before that: {failure}")
            raise

    async def _ask(self, run: Run, request: Request, next: NextModel, position: int, failures: list[str]) -> Reply:
        if position > 0:
            backend, own = self._models[position - 1]
            request = replace(request, backend=backend, settings=request.settings.for_another_model().updated(own))
        reply = await next(run, request)
        run.state[self._state_key(run)] = position
        warnings = [f"Fell back to {reply.model} after: {failure}" for failure in failures]
        return replace(reply, warnings=(*warnings, *reply.warnings))

    def _state_key(self, run: Run) -> tuple[Any, ...]:
        """Where the run notes which model answers. After a handoff to an agent with another model, that is asked."""
        plan = plan_of(run)
        return id(self), id(plan.backend), plan.settings.api_base


def _with_settings(item: Any, shared: Mapping[str, Any]) -> tuple[Backend, dict[str, Any]]:
    is_pair = isinstance(item, tuple) and len(item) == 2
    model, own = item if is_pair else (item, {})
    if model is None or not isinstance(own, Mapping):
        raise DefinitionError(_NEEDS_MODELS)
    settings = {**shared, **own}
    check_model("Fallback", model, settings)
    return resolve(model), settings


def _another_model_may_do(error: ModelError) -> bool:
    return error.retryable or isinstance(error, (RateLimitError, ContextOverflowError))
