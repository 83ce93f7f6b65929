"""One profile for each provider that differs from a plain OpenAI-compatible server."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from axar.backends._profiles import apis
from axar.backends._profiles.apis import Api


class Listing(NamedTuple):
    """How to ask a provider for its models."""

    # The base URL, unless the user gives one.
    base: str = ""
    path: str = "/models"
    # The start of `path` that a user's base URL may have already.
    version: str = ""
    # The header that takes the bare key. Without one, the key is a bearer token.
    key_header: str | None = None
    headers: Mapping[str, str] = {}


class Provider(NamedTuple):
    """What is special about one provider. A provider with no profile gets the defaults."""

    api: Api = Api()
    listing: Listing = Listing()

    # Names
    # Other names that users may write before the colon.
    aliases: tuple[str, ...] = ()
    # A model that is named without a provider, and is not in the table, is this provider's if it starts so.
    model_prefixes: tuple[str, ...] = ()
    # Its name in LiteLLM's table, if that is another.
    table_name: str | None = None
    # The family of its models, where their names do not tell.
    family: str | None = None
    # Set if its name also stands for other people's servers that copy its API. Only this host is the real one.
    own_host: str | None = None

    # Typed answers
    # The model runs in this process, and takes any schema as it is.
    in_process: bool = False
    # The server holds any model to a schema with a grammar, whether or not the table knows the model.
    has_grammars: bool = False
    takes_json_schema: bool = True
    takes_forced_calls: bool = True
    # The column of LiteLLM's table that says whether a model can be held to a schema.
    schema_column: str = "supports_response_schema"

    # Requests
    # The call ids that it accepts in a history that someone else wrote.
    call_id: re.Pattern[str] = re.compile(r"[a-zA-Z0-9_-]{1,40}")
    # What `max_tokens` is called for its reasoning models.
    reasoning_max_tokens: str = "max_tokens"
    # LiteLLM's table says which reasoning efforts each of its models lacks.
    table_lists_efforts: bool = False
    # No model takes `top_k`, and one that is reasoning takes hardly any sampling setting.
    reasoning_fixes_sampling: bool = False
    # A thinking model takes only the default sampling, and cannot start to think in the middle of a tool turn.
    has_thinking_blocks: bool = False
    takes_cache_key: bool = False
    # One cache mark on the request is enough: the provider moves it along the history.
    moves_cache_mark: bool = False
    # Its search tool is dropped beside function tools, unless the table says that the model takes both.
    search_excludes_functions: bool = False
    # It has other ways to sign in, so a missing key is not an error yet.
    key_is_optional: bool = False

    # How LiteLLM treats it
    # Some requests go to the Responses API.
    has_responses_api: bool = False
    # Our connection pool is passed as `client`, and not as `shared_session`.
    pool_as_client: bool = False
    # The developer role is changed to "system" at any host but the provider's own.
    loses_developer_role: bool = False
    # A model that is not in the table is looked up at the server's default port, on the event loop.
    probes_unknown_models: bool = False
    # Tools are imitated in the prompt.
    imitates_tools: bool = False


_PLAIN = Provider()
_GRAMMAR_SERVER = Provider(has_grammars=True)
_IN_PROCESS = Provider(in_process=True)

_PROVIDERS: dict[str | None, Provider] = {
    "anthropic": Provider(
        api=apis.ANTHROPIC,
        listing=Listing(
            base="https://api.anthropic.com",
            path="/v1/models?limit=1000",
            version="/v1",
            key_header="x-api-key",
            headers={"anthropic-version": "2023-06-01"},
        ),
        model_prefixes=("claude-",),
        family="claude",
        schema_column="supports_native_structured_output",
        has_thinking_blocks=True,
        moves_cache_mark=True,
        pool_as_client=True,
    ),
    "azure": Provider(
        api=apis.OPENAI_CHAT,
        family="openai",
        reasoning_fixes_sampling=True,
        key_is_optional=True,
        has_responses_api=True,
    ),
    "bedrock": Provider(api=apis.BEDROCK),
    "cerebras": Provider(api=Api(reasoning_field="reasoning")),
    "cohere": Provider(table_name="cohere_chat"),
    "custom_openai": _GRAMMAR_SERVER,
    # Its thinking models, like Moonshot's, think unasked and then refuse a forced call.
    "deepseek": Provider(api=Api(attachments=()), takes_json_schema=False, takes_forced_calls=False),
    "gemini": Provider(
        api=apis.GOOGLE,
        listing=Listing(
            base="https://generativelanguage.googleapis.com/v1beta",
            path="/models?pageSize=1000",
            key_header="x-goog-api-key",
        ),
        aliases=("google",),
        family="gemini",
        search_excludes_functions=True,
        pool_as_client=True,
    ),
    "hosted_vllm": Provider(api=Api(attachments=("image", "audio", "video")), has_grammars=True),
    "llamafile": _GRAMMAR_SERVER,
    "lm_studio": _GRAMMAR_SERVER,
    "local": _IN_PROCESS,
    "mistral": Provider(call_id=re.compile(r"[a-zA-Z0-9]{9}")),
    "moonshot": Provider(takes_forced_calls=False),
    "ollama": Provider(has_grammars=True, probes_unknown_models=True, imitates_tools=True),
    "ollama_chat": Provider(table_name="ollama", has_grammars=True, probes_unknown_models=True),
    "openai": Provider(
        api=apis.OPENAI_CHAT,
        listing=Listing(base="https://api.openai.com/v1"),
        model_prefixes=("gpt-", "ft:gpt-"),
        family="openai",
        own_host="api.openai.com",
        has_grammars=True,
        reasoning_max_tokens="max_completion_tokens",
        table_lists_efforts=True,
        reasoning_fixes_sampling=True,
        takes_cache_key=True,
        has_responses_api=True,
        loses_developer_role=True,
    ),
    "openai_like": _GRAMMAR_SERVER,
    "openrouter": Provider(api=Api(attachments=("image", "audio", "video", "pdf"), reasoning_field="reasoning")),
    "scripted": _IN_PROCESS,
    "vertex_ai": Provider(api=apis.GOOGLE, search_excludes_functions=True, pool_as_client=True),
    # A user's own Backend that names no provider is trusted with the schema.
    None: _GRAMMAR_SERVER,
}
_SHARED_APIS = {"direct": apis.DIRECT, "responses": apis.RESPONSES}


def provider_named(name: str | None) -> Provider:
    return _PROVIDERS.get(name, _PLAIN)


def api_named(name: str) -> Api:
    """The API called `direct` or `responses`, or else that of the provider with this name."""
    return _SHARED_APIS.get(name) or provider_named(name).api


def canonical_name(written: str | None) -> str | None:
    """The name of the provider that a user wrote, perhaps by an alias."""
    for name, provider in _PROVIDERS.items():
        if written in provider.aliases:
            return name
    return written


def provider_by_prefix(model: str) -> str | None:
    """The name of the provider whose models start as this one does."""
    for name, provider in _PROVIDERS.items():
        if model.startswith(provider.model_prefixes):
            return name
    return None
