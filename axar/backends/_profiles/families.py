"""The families of models, whose rules for schemas and tools hold at every host that serves them."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from axar._request import ModelInfo
from axar.backends._profiles.providers import provider_named

FamilyName = Literal["openai", "claude", "gemini", "other"]


class StrictRules(NamedTuple):
    """What a schema must be like for the model to be held to it. A limit of `None` is no limit."""

    # The constraints that stay keywords. The others are moved into descriptions.
    keywords: frozenset[str]
    # Every field must be listed as required.
    requires_all_fields: bool = False
    allows_recursion: bool = True
    # These two are counted with the references inlined, so they need `allows_recursion=False`.
    max_optional_fields: int | None = None
    max_unions: int | None = None
    max_fields: int | None = None
    max_choices: int | None = None
    # In all the names of fields and definitions, and all the choices, together.
    max_characters: int | None = None
    # An enum with more choices than the first number may have no more characters than the second.
    max_long_enum: tuple[int, int] | None = None
    max_depth: int | None = None


class Family(NamedTuple):
    """How to get a typed answer from one maker's models. The defaults are for a model that is not known."""

    name: FamilyName
    # Finds its models by name, at any provider.
    pattern: re.Pattern[str] | None = None

    # Schemas
    strict: StrictRules | None = None
    # A tool's parameters can be strict too.
    strict_tools: bool = False
    # An answer's schema that cannot be made strict is closed anyway, so that a mapping could only come back empty.
    needs_strict_output: bool = False
    # The constraints that stay keywords in a schema that is not strict. `None` is nearly all of them.
    loose_keywords: frozenset[str] | None = None
    # LiteLLM converts a tool's schema to Google's own type, which has no mappings, tuples or recursion.
    converts_schemas: bool = False
    # A call's arguments arrive as JSON numbers, which are read as floats, so a `Decimal` has to be a string.
    decimals_as_text: bool = False

    # Modes
    # The model sees the answer's schema. Other servers make a grammar of it, which also silences the tools.
    sees_schema: bool = False
    # Every model has tools, even one that is not in the table.
    always_has_tools: bool = False
    forced_calls_while_thinking: bool = True
    # Provider tools cannot be sent beside a tool for the answer.
    provider_tools_exclude_answer_tool: bool = False
    # When to send the answer's schema beside tools. See `_modes._sends_schema_beside_tools`.
    schema_beside_tools: Literal["always", "if_unforced", "provider_tools_only", "last_resort"] = "last_resort"
    # The models that never take the two together.
    schema_or_tools: re.Pattern[str] | None = None

    # Its reasoning is signed, and is refused without the call that it led to.
    signs_reasoning: bool = False
    # Its prompt cache holds only what is marked.
    cache_marks: bool = False


_BOUNDS = frozenset({"minimum", "maximum", "minItems", "maxItems"})

_CLAUDE = Family(
    "claude",
    pattern=re.compile("claude"),
    strict=StrictRules(
        keywords=frozenset({"pattern", "format", "default"}),
        allows_recursion=False,
        max_optional_fields=24,
        max_unions=16,
    ),
    needs_strict_output=True,
    decimals_as_text=True,
    sees_schema=True,
    always_has_tools=True,
    forced_calls_while_thinking=False,
    schema_beside_tools="if_unforced",
    signs_reasoning=True,
    cache_marks=True,
)

_GEMINI = Family(
    "gemini",
    pattern=re.compile("gemini"),
    loose_keywords=_BOUNDS | {"format"},
    converts_schemas=True,
    decimals_as_text=True,
    sees_schema=True,
    provider_tools_exclude_answer_tool=True,
    # The call of an answer tool is taken out of the history, and its signature would go with it.
    schema_beside_tools="always",
    schema_or_tools=re.compile(r"gemini-[12]\b"),
    signs_reasoning=True,
)

_OPENAI = Family(
    "openai",
    pattern=re.compile(r"openai/gpt-\d"),
    strict=StrictRules(
        keywords=_BOUNDS | {"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern", "format"},
        requires_all_fields=True,
        max_fields=5000,
        max_choices=1000,
        max_characters=120_000,
        max_long_enum=(250, 15_000),
        max_depth=10,
    ),
    strict_tools=True,
    sees_schema=True,
    schema_beside_tools="provider_tools_only",
    signs_reasoning=True,
)

_OTHER = Family("other")

# The first that fits a model is its family.
FAMILIES: dict[FamilyName, Family] = {family.name: family for family in (_CLAUDE, _GEMINI, _OPENAI, _OTHER)}


def family_of(info: ModelInfo) -> Family:
    return _family_of(info.name, info.provider, info.structured_output is not None)


@lru_cache(maxsize=1024)
def _family_of(model: str, provider_name: str | None, is_known: bool) -> Family:
    provider = provider_named(provider_name)
    if provider_name is None or provider.in_process:
        return _OTHER
    # Under a name that compatible servers share, an unknown model may be anyone's.
    usual_family = provider.family if is_known or not provider.own_host else None
    for family in FAMILIES.values():
        if family.name == usual_family or _is_named_in(model.lower(), family):
            return family
    return _OTHER


def needs_cache_marks(model: str) -> bool:
    """Whether the model with this name caches only the parts of a prompt that are marked."""
    return any(family.cache_marks and _is_named_in(model, family) for family in FAMILIES.values())


def _is_named_in(model: str, family: Family) -> bool:
    return bool(family.pattern and family.pattern.search(model))
