"""Errors in words for someone who runs the command, and has no Python to look into or to change."""

from __future__ import annotations

import re

from axar.cli._terminal import note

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
_MISSING = re.compile(r"([^\s;]+): Field required")
_BUDGET = re.compile(r"the shared budget Limits\((?P<unit>\w+)=(?P<amount>[^)]+)\)")
_KIND = re.compile(r"(\w+: )(.*)", re.DOTALL)
_BY_HAND = "enter the values with `axar review`"
# Advice that names an argument in Python, and the same for the command.
_OPTIONS = {
    "See `.raw` for the reply. ": "",
    "See `.raw`, and change the request.": "Change the request, or try another model.",
    "more tries with @output(reasks=)": "more tries with --set reasks=N",
    "Raise max_tokens or ask": "Give a higher --set max_tokens=N, or ask",
    "Raise max_tokens to get": "Give a higher --set max_tokens=N to get",
    ", or pass api_key=.": ".",
    "Pass this server's key as api_key=:": "Name an agent that has this server's key as its api_key, since",
    "set require_finish_reason=False": "give --set require_finish_reason=false",
    "Limits(dollars=) cannot be kept. Limit tokens instead.": "a dollar budget cannot be kept. Use --budget-tokens.",
    " For handwriting or another script, give another engine as reader=.": " Handwriting may have to be typed in.",
    "Raise timeout= if": "Give a higher --set timeout=SECONDS if",
    "or raise max_retries.": "and run the same command again.",
    "Raise max_steps if": "Give a higher --set max_steps=N if",
    "Shorten the input, or use Compaction or Chunked.": "Split the document, or choose a model with a larger window.",
    "Check the model's name, api_base and settings.": "Check --model, --api-base and --set.",
    'and ocr="never". Use ocr="auto"': "and --ocr is never. Use --ocr auto",
    'Read it with ocr="auto"': "Read it with --ocr auto",
    'ocr="always" needs': "--ocr always needs",
    ", or send it to a vision model as an Attachment": "",
}


def row_error(error: Exception) -> str:
    return plain_error(f"{type(error).__name__}: {error}")


def note_failure(id: object, error: str) -> None:
    """Name a row that has failed, on stderr."""
    # An error about a file starts with its name, which is also the id.
    line = f"{id}: {error}".replace(f": {id}: ", ": ", 1)
    note(line[:400], fg="red")


def plain_error(error: str) -> str:
    """A row's error, from `Class: message`. The class's name stays in front, since scripts go by it."""
    found = _KIND.fullmatch(error)
    return found[1] + _plain(found[2]) if found else error


def for_a_shell(message: str) -> str:
    """Any error's or warning's message, with the command's options in place of Python's arguments."""
    for in_python, in_a_shell in _OPTIONS.items():
        message = message.replace(in_python, in_a_shell)
    return _BUDGET.sub(r"the budget of \g<amount> \g<unit>", message)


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
    return for_a_shell(message)


def _no_answer(problem: str, how: str) -> str:
    if uncited := _UNCITED.fullmatch(problem):
        return (
            f"What the model gave for {uncited['names']} was not found in the document. Check the document and "
            f"{_BY_HAND}, or run again with --uncited flag to keep such values and have them marked."
        )
    return (
        f"The model gave no usable answer {how} ({_with_missing_together(problem)}). "
        f"Check that this is the right kind of document. Then run again, or {_BY_HAND}."
    )


def _with_missing_together(problem: str) -> str:
    """Pydantic says "Field required" of each."""
    missing = []
    others = []
    for part in problem.rstrip(".").split("; "):
        if found := _MISSING.fullmatch(part):
            missing.append(found[1])
        else:
            others.append(part)
    if missing:
        others.insert(0, f"it left out {', '.join(missing)}")
    return "; ".join(others)
