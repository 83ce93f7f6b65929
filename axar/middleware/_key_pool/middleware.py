"""`KeyPool`: which requests get its keys, and which key each of them gets."""

from __future__ import annotations

import asyncio
import sys
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, Unpack

from axar._checks import check, optional, whole_number
from axar._declare.marks import UseMark, marks_of
from axar._declare.spec import AgentSpec, spec_of
from axar._launch.overrides import overrides
from axar._request import Reply, Request
from axar._runtime.display import Channel
from axar._runtime.drivers import run_sync
from axar._runtime.logs import log
from axar._runtime.middleware import Middleware, NextModel
from axar._runtime.run import Run, plan_of, runs_with
from axar._runtime.stream import AsyncStream, Stream
from axar._settings import SettingArgs, Settings, check_settings
from axar._threads import bookkeeping_lock
from axar.backends._destination import address, destination
from axar.backends._history import Json
from axar.backends._profiles import canonical_name
from axar.backends._remote import RemoteBackend
from axar.backends._resolve import resolve
from axar.errors import DefinitionError, RateLimitError
from axar.middleware._gate import Gate
from axar.middleware._key_pool.raw_request import RawRequest

T = TypeVar("T")
# Seconds of rest after a 429 that names no time, and for a key that is out of credit.
_REST = 1.0
_REST_WITHOUT_CREDIT = 300.0
# How long a request waits when every key is resting. Past that, retries or a fallback can do better.
_LONGEST_WAIT = 10.0


class KeyPool(Middleware, place="key_pool", inherit=True):
    """Takes turns among keys, hands a rate-limited request to the next key, and queues requests in order.

    The keys replace `api_key`. They go only to the provider and endpoint of the class that declares the pool; if there
    is none, to the first that the pool is used for.

    Args:
        keys: A list of keys, or a dict from labels to keys. Warnings show the labels.
        max_concurrent: Requests in progress at once.
        max_queued: Requests that may wait for a slot. One more is a `LimitError`.
        max_handoffs: How often one request may pass to another key.
        provider: Names the one provider that the keys are for.
        api_base: Likewise for the endpoint. Without `provider`, any model at this address gets the keys.

    Raises:
        DefinitionError: There are no keys, one is empty, or an option is not valid.

    Example:
        ```python
        @use(KeyPool({"team": team_key, "spare": spare_key}, max_concurrent=20))
        class Support(Agent):
            pass
        ```
    """

    def __init__(
        self,
        keys: Iterable[str] | Mapping[str, str],
        max_concurrent: int | None = None,
        max_queued: int | None = None,
        *,
        max_handoffs: int = 8,
        provider: str | None = None,
        api_base: str | None = None,
    ) -> None:
        check("KeyPool", optional(whole_number(1)), max_concurrent=max_concurrent)
        check("KeyPool", optional(whole_number(0)), max_queued=max_queued)
        check("KeyPool", whole_number(0), max_handoffs=max_handoffs)
        check_settings("KeyPool", {"api_base": api_base})
        if max_queued is not None and max_concurrent is None:
            raise DefinitionError("KeyPool: nothing queues without max_concurrent. Give it beside max_queued.")
        self._keys = _labelled(keys)
        # When each key may be used again, by the wall clock, and in the order of their turns.
        self._ready = dict.fromkeys(self._keys, 0.0)
        self._gate = Gate(max_concurrent or sys.maxsize, max_queued)
        self._max_handoffs = max_handoffs
        # Requests to `direct:` models have "openai" as the provider of their destination.
        provider = "openai" if provider == "direct" else canonical_name(provider)
        self._home_was_given = bool(provider or api_base)
        # The provider and the address that the keys are for.
        self._home = (provider, address(api_base)) if self._home_was_given else None

    def __repr__(self) -> str:
        return f"KeyPool({list(self._keys)})"

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        if request.settings.api_key not in (None, plan_of(run).settings.api_key):
            return await next(run, request)  # A fallback has its own key, or another pool has given one.
        if _has_bound_key(request):
            return await next(run, request)
        serving = [pool for pool in _nearest_first(run) if pool._serves(run, request)]
        if not serving and self._may_be_meant_for(run, request):
            run.warn(
                f"{self!r} is for another provider or endpoint, so {request.backend.name} did not get its keys. "
                "Say where they go with provider= or api_base=."
            )
        if not serving or serving[0] is not self:
            return await next(run, request)

        def attempt(settings: Settings) -> Awaitable[Reply]:
            return next(run, replace(request, settings=settings))

        def handing_on(error: RateLimitError, label: str) -> None:
            run.retrying(error)
            run.warn(_handed_on(label))

        return await self._with_keys(request.settings, attempt, handing_on)

    def request(self, model: str, body: Mapping[str, Any], **settings: Unpack[SettingArgs]) -> Json:
        """Send a raw request through the pool, and give the provider's own reply.

        Args:
            model: As for `@model`.
            body: A chat request (it has `messages`) or a Responses request (it has not).
            **settings: `api_base`, `timeout`, `extra` and `require_finish_reason`. All else belongs in `body`.

        Raises:
            DefinitionError: The keys are for another provider or endpoint, or a setting does not apply.
            ModelError: The request failed. It is a `RateLimitError` if every key was limited.
            LimitError: The queue is full.

        Example:
            ```python
            reply = pool.request("openai:gpt-5.4-mini", {"messages": [{"role": "user", "content": "Hello."}]})
            ```
        """
        return run_sync(lambda: self.arequest(model, body, **settings))

    async def arequest(self, model: str, body: Mapping[str, Any], **settings: Unpack[SettingArgs]) -> Json:
        """The async form of `request`."""
        reply: Json = await self._send_raw(model, body, settings, None)
        return reply

    def stream(
        self, model: str, body: Mapping[str, Any], **settings: Unpack[SettingArgs]
    ) -> AbstractContextManager[Iterable[Json]]:
        """Like `request`, but a context manager that gives the provider's own events."""
        return Stream(partial(self._send_raw, model, body, settings))

    def astream(
        self, model: str, body: Mapping[str, Any], **settings: Unpack[SettingArgs]
    ) -> AbstractAsyncContextManager[AsyncIterable[Json]]:
        """The async form of `stream`."""
        return AsyncStream(partial(self._send_raw, model, body, settings))

    async def _send_raw(
        self, model: str, body: Mapping[str, Any], given: Mapping[str, Any], channel: Channel | None
    ) -> Any:
        raw = RawRequest(model, body, given, channel)
        if not self._claim_or_match_home(destination(raw.backend, raw.settings)):
            raise DefinitionError(f"{self!r}: is for another provider or endpoint than {model}. Use a second pool.")

        def handing_on(error: RateLimitError, label: str) -> None:
            if raw.last is not None:
                raise error  # Events cannot be taken back.
            log.info("%s", _handed_on(label))

        await raw.backend.prepare()
        return await self._with_keys(raw.settings, raw.send, handing_on)

    def _serves(self, run: Run, request: Request) -> bool:
        """Whether the keys are for this request. As with `api_key`, they do not follow a change of model."""
        # A scripted model has no address, and takes any pool's keys unless it stands in for a fallback.
        if request.backend is plan_of(run).backend and request.backend.offline:
            return True
        target = destination(request.backend, request.settings)
        if self._home_was_given:
            return self._claim_or_match_home(target)
        owner = plan_of(runs_with(self, run)[-1])
        if owner.first and owner.first.chain.has(self):  # A handoff does not move the keys to another provider.
            owner = owner.first
        owners_target = destination(owner.backend, owner.settings)
        spec = self._declaring_spec(owner.agent)
        if spec and spec.model is not None:
            declared = resolve(spec.model)
            if declared is owner.backend:
                return target == owners_target
            return target == destination(declared, spec.settings)
        if not owner.backend.offline:
            # The outermost agent settles the pool's home, even if a guard's judge asks first.
            self._claim_or_match_home(owners_target)
        return not request.backend.offline and self._claim_or_match_home(target)

    def _declaring_spec(self, agent: Any) -> AgentSpec | None:
        """The spec of the class that has this pool in its own `@use`."""
        for cls in type(agent).__mro__:
            if any(item is self for mark in marks_of(cls, UseMark) for item in mark.middleware):
                return spec_of(cls)
        return None

    def _may_be_meant_for(self, run: Run, request: Request) -> bool:
        """Whether the user may have meant the keys for a request that they are not for."""
        if request.backend is plan_of(run).backend and len(runs_with(self, run)) == 1:
            return True
        return isinstance(request.backend, RemoteBackend) and not self._home_was_given and not request.settings.api_key

    def _claim_or_match_home(self, target: tuple[str, str]) -> bool:
        """Whether the keys are for `target`. A pool that has no home yet takes this one, and so says yes."""
        with bookkeeping_lock:
            self._home = self._home or target
        return self._home in (target, (None, target[1]))

    async def _with_keys(
        self,
        settings: Settings,
        attempt: Callable[[Settings], Awaitable[T]],
        handing_on: Callable[[RateLimitError, str], None],
    ) -> T:
        await self._gate.enter()
        try:
            tried = [await self._first_key()]
            while True:
                try:
                    return await attempt(replace(settings, api_key=self._keys[tried[-1]]))
                except RateLimitError as error:
                    self._rest(tried[-1], error)
                    label = self._take_key(tried) if len(tried) <= self._max_handoffs else None
                    if label is None:
                        error.add_note(f"{self!r} tried: {', '.join(tried)}.")
                        error.retry_after = self._seconds_until_ready()
                        error.retryable = error.retryable or error.retry_after <= _LONGEST_WAIT
                        raise
                    handing_on(error, tried[-1])
                    tried.append(label)
        finally:
            self._gate.leave()

    async def _first_key(self) -> str:
        give_up = time.time() + _LONGEST_WAIT
        while (label := self._take_key([])) is None:
            wait = self._seconds_until_ready()
            if time.time() + wait > give_up:
                message = f"{self!r}: every key is resting, for {wait:.0f} s more. Wait, or add keys or a Fallback."
                raise RateLimitError(message, retry_after=wait)
            await asyncio.sleep(wait)
        return label

    def _take_key(self, tried: list[str]) -> str | None:
        """The first key in line that is neither resting nor tried. It goes to the back."""
        with bookkeeping_lock:
            now = time.time()
            for label, ready_at in self._ready.items():
                if ready_at <= now and label not in tried:
                    self._ready[label] = self._ready.pop(label)
                    return label
            return None

    def _rest(self, label: str, error: RateLimitError) -> None:
        usual = _REST if error.retryable else _REST_WITHOUT_CREDIT
        until = time.time() + (usual if error.retry_after is None else error.retry_after)
        with bookkeeping_lock:
            self._ready[label] = max(self._ready[label], until)

    def _seconds_until_ready(self) -> float:
        with bookkeeping_lock:
            return max(0.0, min(self._ready.values()) - time.time())


def _nearest_first(run: Run) -> list[KeyPool]:
    """A run's pools, in the order in which they may serve a request.

    A subagent's comes before its parent's, and that of an inner `using` before what it overrides. The pool of an agent
    that has taken over comes before that of the agent that was called.
    """
    from_using = [item for layer in overrides.get() for item in layer.middleware]
    pools = [item for item in [*reversed(from_using), *run.middleware] if isinstance(item, KeyPool)]
    in_this_run = [pool for pool in dict.fromkeys(pools) if plan_of(run).chain.has(pool)]

    def distance(pool: KeyPool) -> tuple[int, bool]:
        runs = runs_with(pool, run)
        first = plan_of(runs[-1]).first
        is_passed_on = first is not None and first.chain.has(pool) and pool not in from_using
        return len(runs), is_passed_on

    return sorted(in_this_run, key=distance)


def _has_bound_key(request: Request) -> bool:
    """Whether `bind` gave the request its key. That says who pays, so no pool takes its place."""
    key = request.settings.api_key
    return key is not None and any(each.is_bound and each.settings.get("api_key") == key for each in overrides.get())


def _handed_on(label: str) -> str:
    return f"The key {label!r} was rate limited, so the request went to the next key."


def _labelled(keys: Iterable[str] | Mapping[str, str]) -> dict[str, str]:
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        raise DefinitionError("KeyPool: takes a list of keys, or a dict from labels to keys. Put brackets around one.")
    if not isinstance(keys, Mapping):
        keys = {f"#{number}": key for number, key in enumerate(keys, 1)}
    labelled = {}
    for label, key in keys.items():
        if not isinstance(key, str) or not key.strip() or not key.strip().isprintable():
            raise DefinitionError(f"KeyPool: the key {label!r} is empty or not a string on one line. Check its source.")
        labelled[str(label)] = key.strip()
    if not labelled:
        raise DefinitionError("KeyPool: has no keys. Give at least one.")
    return labelled
