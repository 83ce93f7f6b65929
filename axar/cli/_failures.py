"""Errors in words for someone who runs the command, and has no Python to look into or to change."""

from __future__ import annotations

import re
from dataclasses import replace

from axar.cli._results import Result

_AGENT = r"[\w-]+: "
_OUT_OF_TRIES = re.compile(
    rf"{_AGENT}after (?P<tries>one try|\d+ tries), no (?P<what>valid answer|usable tool call): (?P<problem>.*)"
    r"\. See `\.raw` for the reply\..*",
    re.DOTALL,
)
_UNCITED = re.compile(r"(?P<names>.*?): not found in the source text.*", re.DOTALL)
_UNMERGED = re.compile(rf"{_AGENT}the chunks do not add up to a valid answer \((?P<problem>.*)\)\. See .*", re.DOTALL)
_UNREAD = re.compile(
    rf"{_AGENT}characters (?P<ranges>.*?) were not read; the rest is in `\.partial`\. The cause: (?P<cause>.*)",
    re.DOTALL,
)
_REFUSED = re.compile(rf"{_AGENT}the model or its filter refused\. See .*")
_CUT_OFF = re.compile(rf"{_AGENT}the token limit cut off .*")
_KIND = re.compile(r"(\w+: )(.*)", re.DOTALL)
_BY_HAND = "enter the values with `axar review`"
# Advice that names an argument in Python, and the same for the command.
_OPTIONS = {
    "Raise timeout= if": "Give a higher --set timeout=SECONDS if",
    "or raise max_retries.": "and run the same command again.",
    "Raise max_steps if": "Give a higher --set max_steps=N if",
    "Shorten the input, or use Compaction or Chunked.": "Split the document, or choose a model with a larger window.",
    "Check the model's name, api_base and settings.": "Check --model, --api-base and --set.",
    'and ocr="never". Use ocr="auto"': "and --ocr is never. Use --ocr auto",
}


def with_plain_error(result: Result) -> Result:
    return replace(result, error=plain_error(result.error)) if result.error else result


def plain_error(error: str) -> str:
    """A row's error, from `Class: message`. The class's name stays in front, since scripts go by it."""
    found = _KIND.fullmatch(error)
    return found[1] + _plain(found[2]) if found else error


def _plain(message: str) -> str:
    if found := _OUT_OF_TRIES.fullmatch(message):
        if found["what"] != "valid answer":
            return f"The model could not use its tools in {found['tries']} ({found['problem']}). Try another model."
        return _no_answer(found["problem"], f"in {found['tries']}")
    if found := _UNMERGED.fullmatch(message):
        return _no_answer(found["problem"], "from the parts of this long document")
    if found := _UNREAD.fullmatch(message):
        return f"A part of this long document was not read (characters {found['ranges']}). {_plain(found['cause'])}"
    if _REFUSED.fullmatch(message):
        return f"The model, or its provider's filter, refused to read this document. Try another model, or {_BY_HAND}."
    if _CUT_OFF.fullmatch(message):
        return f"The model's answer was too long, and was cut off. Give a higher --set max_tokens=N, or {_BY_HAND}."
    for in_python, in_a_shell in _OPTIONS.items():
        message = message.replace(in_python, in_a_shell)
    return message


def _no_answer(problem: str, how: str) -> str:
    if uncited := _UNCITED.fullmatch(problem):
        return (
            f"What the model gave for {uncited['names']} was not found in the document. Check the document and "
            f"{_BY_HAND}, or run again with --uncited flag to keep such values and have them marked."
        )
    return (
        f"The model gave no usable answer {how} ({problem.rstrip('.')}). "
        f"Check that this is the right kind of document. Then run again, or {_BY_HAND}."
    )
