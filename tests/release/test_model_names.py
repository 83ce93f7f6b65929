"""The models that users are shown are ones that LiteLLM's table lists and does not retire."""

import re
from pathlib import Path

import pytest

from axar._settings import EXAMPLE_MODEL
from axar.backends._table import lookup

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]
SOURCES = list(ROOT.glob("axar/**/*.py"))
MAKERS = {"gpt": "openai", "claude": "anthropic", "gemini": "gemini", "kimi": "moonshot"}
NAME = r"(?P<name>(?P<series>gpt|claude|gemini|kimi)-(?:[a-z]+-)*k?\d(?:[\w.-]*\w)?)"
IN_A_PAGE = re.compile(rf"\b{NAME}")
# The source also has patterns for families of models. What it shows to users has a provider in front.
IN_THE_SOURCE = re.compile(rf"\b(?:openai|anthropic|gemini|moonshot|direct):(?:responses/)?{NAME}")
# The manual's example of a release that is newer than the table.
NEWER_THAN_THE_TABLE = "claude-opus-5-6"


def named_in(text, pattern):
    return {(MAKERS[match["series"]], match["name"]) for match in pattern.finditer(text)}


def problem_with(provider, name):
    row = lookup(provider, name)
    if name == NEWER_THAN_THE_TABLE:
        return "is now in the table" if row else None
    if not row:
        return "is not in the table"
    if "deprecation_date" in row:
        return f"retires on {row['deprecation_date']}"
    return None


@pytest.mark.parametrize(("files", "pattern"), [(PAGES, IN_A_PAGE), (SOURCES, IN_THE_SOURCE)], ids=["pages", "source"])
def test_named_models_are_current(files, pattern):
    found = [(file, *model) for file in files for model in named_in(file.read_text(), pattern)]
    assert EXAMPLE_MODEL in {f"{provider}:{name}" for _, provider, name in found}

    problems = [
        f"{file.relative_to(ROOT)}: {name} {problem}"
        for file, provider, name in found
        if (problem := problem_with(provider, name))
    ]
    assert not problems, f"Name no model there, or a current one such as {EXAMPLE_MODEL}."


@pytest.mark.parametrize(
    "text", ['@model("openai:gpt-4o-mini")', "Use `claude-sonnet-4-5`.", "-m gemini:gemini-2.5-flash.", "gpt-99"]
)
def test_a_retired_or_unknown_model_is_found(text):
    (model,) = named_in(text, IN_A_PAGE)
    assert problem_with(*model)
