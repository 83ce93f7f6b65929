"""The families of models, whose rules for schemas and tools hold at every host that serves them."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from axar._request import ModelInfo
from axar.backends._profiles.providers import provider_named

FamilyName = Literal["openai", "claude", "gemini", "mistral", "deepseek", "other"]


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
    # Finds the characters that the name of a field, or a choice, may not have.
    refused_characters: re.Pattern[str] | None = None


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
    # The names that it takes for a tool's parameters. Others are sent under an alias.
    tool_keys: re.Pattern[str] | None = None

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

    # Settings
    # The efforts that a model lacks unless the table says that it has them.
    rare_efforts: tuple[str, ...] = ("xhigh", "max")
    # It thinks in signed blocks, within a budget in older models, and then takes only the default sampling.
    has_thinking_blocks: bool = False
    # A `max_tokens` above the model's own limit is refused, and not lowered.
    refuses_high_limits: bool = False

    # History
    # The call ids that it accepts in a history that someone else wrote.
    call_id: re.Pattern[str] = re.compile(r"[a-zA-Z0-9_-]{1,40}")
    # Only the assistant may speak after a tool's result.
    assistant_follows_tools: bool = False
    # Each of the assistant's messages needs `reasoning_content`, even an empty one.
    needs_reasoning_field: bool = False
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
    tool_keys=re.compile(r"[a-zA-Z0-9_.-]{1,64}"),
    sees_schema=True,
    always_has_tools=True,
    forced_calls_while_thinking=False,
    schema_beside_tools="if_unforced",
    rare_efforts=("minimal", "xhigh", "max"),
    has_thinking_blocks=True,
    refuses_high_limits=True,
    signs_reasoning=True,
    cache_marks=True,
)

_GEMINI = Family(
    "gemini",
    pattern=re.compile("gemini"),
    loose_keywords=_BOUNDS | {"format"},
    converts_schemas=True,
    decimals_as_text=True,
    tool_keys=re.compile(r"[a-zA-Z_][a-zA-Z0-9_]{0,63}"),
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
        refused_characters=re.compile(r'["\\\x00-\x1f]'),
    ),
    strict_tools=True,
    sees_schema=True,
    schema_beside_tools="provider_tools_only",
    rare_efforts=("none", "minimal", "xhigh", "max"),
    refuses_high_limits=True,
    signs_reasoning=True,
)

# These rules are in its tokenizer, so they hold on vLLM too.
_MISTRAL = Family(
    "mistral",
    pattern=re.compile(r"(mi[sx]|minis|codes|devs|magis|pix|vox)tral"),
    call_id=re.compile(r"[a-zA-Z0-9]{9}"),
    assistant_follows_tools=True,
)

# Only under DeepSeek's own names. Other hosts of its weights may refuse the field.
_DEEPSEEK = Family(
    "deepseek",
    pattern=re.compile(r"^direct:deepseek-(v[4-9]|reasoner|flash)"),
    rare_efforts=(),
    needs_reasoning_field=True,
)

_OTHER = Family("other")

# The first that fits a model is its family.
FAMILIES: dict[FamilyName, Family] = {
    family.name: family for family in (_CLAUDE, _GEMINI, _MISTRAL, _DEEPSEEK, _OPENAI, _OTHER)
}


def family_of(info: ModelInfo) -> Family:
    return _family_of(info.name, info.like, info.provider, info.structured_output is not None)


@lru_cache(maxsize=1024)
def _family_of(model: str, like: str | None, provider_name: str | None, is_known: bool) -> Family:
    provider = provider_named(provider_name)
    if provider_name is None or provider.in_process:
        return _OTHER
    # Under a name that compatible servers share, an unknown model may be anyone's.
    usual_family = provider.family if is_known or not provider.own_host else None
    names = f"{model} {(like or '').replace(':', '/')}".lower()
    for family in FAMILIES.values():
        if family.name == usual_family or (family.pattern and family.pattern.search(names)):
            return family
    return _OTHER
