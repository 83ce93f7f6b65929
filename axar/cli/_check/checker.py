"""Trying an ability, telling whose fault a failure is, and looking for a fix."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from axar import using
from axar.backends import Reply, Request, model_info
from axar.cli._check.abilities import TEXT, THINKING, Ability
from axar.cli._check.fixes import Fix, named_in, other_ways, with_fixes
from axar.cli._check.trial import Finding, Trial, quoted
from axar.errors import (
    AuthError,
    AxarError,
    InputError,
    LimitError,
    ModelError,
    OutputError,
    RateLimitError,
    RefusalError,
    TruncatedError,
)
from axar.messages import Thought
from axar.middleware import Middleware, NextModel, Run, TextTools
from axar.results import Usage

_SHORT_REPLY = 200
# Thoughts count towards the limit, and Claude does not think within less than 1,025 tokens.
_REPLY_WITH_THOUGHTS = 2048
_MOST_TOKENS = 30_000
_MOST_DOLLARS = 0.25
_DEFAULTS = {"timeout": 120, "max_retries": 1, "max_steps": 4}
_UNSUPPORTED = re.compile(
    r"(?i)(not|n't) (\w+ )?support|unsupported|not (allowed|enabled|implemented|permitted|a multi)|requires --"
    r"|only supported|no endpoints|unknown (variant|field|param)|unrecogni[sz]ed|must be a string"
)


class Checker:
    """Checks one model's abilities in turn.

    Attributes:
        usage: That of all tries so far.
        standing: The fixes that the model needs for everything.
    """

    def __init__(self, model: str, settings: Mapping[str, Any]) -> None:
        self.info = model_info(model)
        self.usage = Usage()
        self.standing: list[Fix] = []
        self._model = model
        self._given = settings
        self._thinks_unasked = bool(self.info.reasoning)

    def check(self, ability: Ability) -> Finding:
        """Raises `ModelError` if even plain text fails, since nothing else could then work."""
        fixes = list(self.standing)
        finding, error = self._try(ability, fixes)
        while fix := self._fix_named_in(error, ability, fixes):
            fixed_finding, fixed_error = self._try(ability, [*fixes, fix])
            if str(fixed_error) == str(error):
                break
            fixes.append(fix)
            finding, error = fixed_finding, fixed_error
        if ability is TEXT and isinstance(error, ModelError):
            raise error

        ways = [way for way in other_ways(ability, finding) if way not in fixes]
        for way in ways:
            found, _ = self._try(ability, [*fixes, way])
            if found.verdict == "ok":
                return self._concluded(found, [*fixes, way], because=finding.detail)
        if ways:
            tried = ", ".join(way.advice for way in ways)
            finding = replace(finding, warnings=(*finding.warnings, f"Also tried, to no avail: {tried}."))
        # A fix that only led to another error has not been seen to work.
        return finding if isinstance(error, ModelError) else self._concluded(finding, fixes)

    def _concluded(self, finding: Finding, fixes: list[Fix], because: str = "") -> Finding:
        new = [fix for fix in fixes if fix not in self.standing]
        if not new:
            return finding
        self.standing += [fix for fix in new if fix.for_all]
        notes = [f"Without that, {because}"] if because else []
        if finding.verdict != "ok":
            notes.append(f"Even so, {finding.detail}")
        advice = " and ".join(fix.advice for fix in new)
        return Finding("set", f"works with {advice}", warnings=(*notes, *finding.warnings))

    def _fix_named_in(self, error: AxarError | None, ability: Ability, fixes: list[Fix]) -> Fix | None:
        if not isinstance(error, ModelError) or isinstance(error, (AuthError, RateLimitError)):
            return None
        named = named_in(error._reason, self._settings(ability, fixes))
        used = {fix.advice for fix in fixes}
        return next((fix for fix in named if fix.advice not in used), None)

    def _settings(self, ability: Ability, fixes: list[Fix]) -> dict[str, Any]:
        may_think = self._thinks_unasked or ability is THINKING
        settings: dict[str, Any] = {**_DEFAULTS, "max_tokens": _REPLY_WITH_THOUGHTS if may_think else _SHORT_REPLY}
        if not self.info.reasoning:
            settings["temperature"] = 0  # Or a weak model's luck would pass for a fix.
        return with_fixes({**settings, **self._given}, fixes)

    def _try(self, ability: Ability, fixes: list[Fix]) -> tuple[Finding, AxarError | None]:
        self._check_budget()
        trial = Trial(self.info, mode=next((fix.mode for fix in fixes if fix.mode), None))
        watch = _ThoughtWatch()
        middleware = [watch, TextTools()] if any(fix.text_tools for fix in fixes) else [watch]
        error = None
        try:
            with using(*middleware, model=self._model, **self._settings(ability, fixes)):
                finding = ability.attempt(trial)
        except (ModelError, OutputError, LimitError, InputError) as caught:
            error = caught
            finding = self._blame(error, ability)
            trial.usage += error.usage or Usage()
        self.usage += trial.usage

        if watch.ran_out and not self._thinks_unasked and ability is not THINKING and "max_tokens" not in self._given:
            self._thinks_unasked = True
            return self._try(ability, fixes)
        if watch.ran_out and finding.verdict != "ok":
            finding = Finding("failed", "its thinking used up the limit on tokens. Give a higher --set max_tokens=N.")
        return replace(finding, warnings=tuple(trial.warnings)), error

    def _blame(self, error: AxarError, ability: Ability) -> Finding:
        reason = str(error).removeprefix(f"{self.info.name}: ")
        if isinstance(error, InputError):
            return Finding("lacks", reason)
        if isinstance(error, LimitError):
            return Finding("weak", "it went on calling tools, and gave no answer")
        if isinstance(error, RefusalError):
            return Finding("failed", "the model or its provider's filter refused a harmless question")
        if isinstance(error, TruncatedError):
            return Finding("weak", f"it wrote on to the limit on tokens: {quoted(error.raw)}", is_about_form=True)
        if isinstance(error, OutputError):
            return Finding("weak", f"its reply could not be used: {quoted(error.raw)}", is_about_form=True)

        assert isinstance(error, ModelError)
        names_ability = ability.refused and re.search(f"(?i){ability.refused}", error._reason)
        is_refused = bool(names_ability and _UNSUPPORTED.search(error._reason))
        # If the model is known to have the ability, it is this server that stands in the way.
        is_listed = ability.listed_as and getattr(self.info, ability.listed_as)
        may_pass = error.retryable and not is_refused
        is_about_form = not (may_pass or isinstance(error, (AuthError, RateLimitError)))
        if is_refused and not is_listed:
            return Finding("lacks", f"the server says: {error._reason}", is_about_form)
        return Finding("failed", reason, is_about_form)

    def _check_budget(self) -> None:
        tokens = self.usage.input_tokens + self.usage.output_tokens
        if tokens > _MOST_TOKENS or (self.usage.cost or 0) > _MOST_DOLLARS:
            raise LimitError(
                f"The check has passed its limit of {_MOST_TOKENS:,} tokens or ${_MOST_DOLLARS}. "
                "Give a lower --set max_tokens=N, or --set thinking=low."
            )


class _ThoughtWatch(Middleware):
    """Notices a reply whose thinking left no room for an answer."""

    ran_out = False

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        reply = await next(run, request)
        has_thought = reply.usage.reasoning_tokens or any(isinstance(part, Thought) for part in reply.message.parts)
        if reply.finish == "length" and (has_thought or not reply.message.parts):
            self.ran_out = True
        return reply
