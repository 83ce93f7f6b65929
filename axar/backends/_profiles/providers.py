"""One profile for each provider that differs from a plain OpenAI-compatible server."""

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
    # Where `direct:` finds it, so that its limits on settings hold there too.
    direct_host: str | None = None
    # It serves other makers' models, so a name that is not in the table may hold one that is.
    resells: bool = False
    # Users name the models, so a name may say nothing.
    names_deployments: bool = False
    # The provider whose API it has for a family of models, in place of `api`.
    family_apis: Mapping[str, str] = {}

    # Typed answers
    # The model runs in this process, and takes any schema as it is.
    in_process: bool = False
    # The server holds any model to a schema with a grammar, whether or not the table knows the model.
    has_grammars: bool = False
    # Nearly all its models take a schema, so one that is not in the table is sent one.
    usually_takes_schemas: bool = False
    takes_json_schema: bool = True
    takes_forced_calls: bool = True
    # The column of LiteLLM's table that says whether a model can be held to a schema.
    schema_column: str = "supports_response_schema"

    # Requests
    # What `max_tokens` is called for its reasoning models.
    reasoning_max_tokens: str = "max_tokens"
    # The sampling settings that none of its models takes.
    lacks: tuple[str, ...] = ()
    # The efforts of the models that each pattern finds, where the table does not list them. The first that fits holds.
    efforts: tuple[tuple[str, tuple[str, ...]], ...] = ()
    # From GPT-5.4 on, its chat API refuses tools unless reasoning is off.
    chat_limits_tools: bool = False
    # Without `max_tokens`, it stops Claude far below the model's limit.
    needs_max_tokens: bool = False
    # It cuts a prompt that is over a small default window, unless it is sent another.
    needs_window: bool = False
    # No model takes `top_k`, and one that is reasoning takes hardly any sampling setting.
    reasoning_fixes_sampling: bool = False
    takes_cache_key: bool = False
    # One cache mark on the request is enough: the provider moves it along the history.
    moves_cache_mark: bool = False
    # Its search tool is dropped beside function tools, unless the table says that the model takes both.
    search_excludes_functions: bool = False
    # It has other ways to sign in, so a missing key is not an error yet.
    key_is_optional: bool = False
    # The variable that holds its key, if that is not its name and `_API_KEY`.
    key_variable: str | None = None
    # How to sign in, if there is more to it than a key.
    sign_in: str | None = None

    # How LiteLLM treats it
    # Some requests go to the Responses API.
    has_responses_api: bool = False
    # Our connection pool is passed as `client`, and not as `shared_session`.
    pool_as_client: bool = False
    # The developer role is changed to "system" at any host but the provider's own.
    loses_developer_role: bool = False
    # A model that is not in the table is looked up at the server's default port, on the event loop.
    probes_unknown_models: bool = False
    # Claude's schema is sent as `output_format`, which Anthropic has replaced with `output_config.format`.
    gets_old_schema_field: bool = False
    # What keeps a Claude that is not in the table on the API of the others. LiteLLM would choose an older one.
    new_claude_route: str = ""
    # Tools are imitated in the prompt.
    imitates_tools: bool = False


_PLAIN = Provider()
_GRAMMAR_SERVER = Provider(has_grammars=True)
_IN_PROCESS = Provider(in_process=True)
_GATEWAY = Provider(resells=True, usually_takes_schemas=True)
_AWS_KEYS = "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION"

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
        moves_cache_mark=True,
        gets_old_schema_field=True,
        pool_as_client=True,
    ),
    "azure": Provider(
        api=apis.AZURE,
        family="openai",
        resells=True,
        names_deployments=True,
        usually_takes_schemas=True,
        reasoning_max_tokens="max_completion_tokens",
        lacks=("top_k",),
        chat_limits_tools=True,
        reasoning_fixes_sampling=True,
        key_is_optional=True,
        has_responses_api=True,
    ),
    "azure_ai": Provider(resells=True, family_apis={"claude": "anthropic"}, gets_old_schema_field=True),
    "bedrock": Provider(
        api=apis.BEDROCK,
        resells=True,
        schema_column="supports_native_structured_output",
        needs_max_tokens=True,
        new_claude_route="converse/",
        sign_in=f"Set AWS_BEARER_TOKEN_BEDROCK or pass api_key=; or set {_AWS_KEYS}, or AWS_PROFILE.",
    ),
    "cerebras": Provider(api=Api(reasoning_field="reasoning")),
    "cohere": Provider(table_name="cohere_chat"),
    "custom_openai": _GRAMMAR_SERVER,
    "databricks": Provider(resells=True),
    # Its thinking models, like Moonshot's, think unasked and then refuse a forced call.
    "deepseek": Provider(api=Api(attachments=()), family="deepseek", takes_json_schema=False, takes_forced_calls=False),
    "gemini": Provider(
        api=apis.GOOGLE,
        listing=Listing(
            base="https://generativelanguage.googleapis.com/v1beta",
            path="/models?pageSize=1000",
            key_header="x-goog-api-key",
        ),
        aliases=("google",),
        family="gemini",
        usually_takes_schemas=True,
        search_excludes_functions=True,
        pool_as_client=True,
    ),
    "github_copilot": Provider(resells=True, sign_in="Sign in to GitHub with the device code that LiteLLM prints."),
    "groq": Provider(
        api=Api(reasoning_field="reasoning"),
        direct_host="api.groq.com",
        lacks=("top_k", "logprobs", "frequency_penalty", "presence_penalty"),
        efforts=(
            (r"qwen3(\.[0-7])?-", ("none",)),
            ("qwen", ("none", "low", "medium", "high")),
            ("", ("low", "medium", "high")),
        ),
    ),
    "hosted_vllm": Provider(api=Api(attachments=("image", "audio", "video")), has_grammars=True),
    "lambda_ai": Provider(key_variable="LAMBDA_API_KEY"),
    "litellm_proxy": _GATEWAY,
    "llamafile": _GRAMMAR_SERVER,
    "lm_studio": _GRAMMAR_SERVER,
    "local": _IN_PROCESS,
    "meta_llama": Provider(key_variable="LLAMA_API_KEY"),
    "mistral": Provider(family="mistral", usually_takes_schemas=True),
    "moonshot": Provider(takes_forced_calls=False),
    "oci": Provider(sign_in="Set OCI_USER, OCI_FINGERPRINT, OCI_TENANCY and OCI_KEY."),
    "ollama": Provider(has_grammars=True, needs_window=True, probes_unknown_models=True, imitates_tools=True),
    "ollama_chat": Provider(
        table_name="ollama",
        has_grammars=True,
        needs_window=True,
        key_variable="OLLAMA_API_KEY",
        probes_unknown_models=True,
    ),
    "openai": Provider(
        api=apis.OPENAI_CHAT,
        listing=Listing(base="https://api.openai.com/v1"),
        model_prefixes=("gpt-", "ft:gpt-"),
        family="openai",
        own_host="api.openai.com",
        has_grammars=True,
        reasoning_max_tokens="max_completion_tokens",
        chat_limits_tools=True,
        reasoning_fixes_sampling=True,
        takes_cache_key=True,
        has_responses_api=True,
        loses_developer_role=True,
    ),
    "openai_like": _GRAMMAR_SERVER,
    "openrouter": _GATEWAY._replace(
        api=Api(attachments=("image", "audio", "video", "pdf"), reasoning_field="reasoning")
    ),
    "sagemaker": Provider(sign_in=f"Set {_AWS_KEYS}, or AWS_PROFILE."),
    "scaleway": Provider(key_variable="SCW_SECRET_KEY"),
    "scripted": _IN_PROCESS,
    "snowflake": Provider(key_variable="SNOWFLAKE_JWT"),
    "together_ai": Provider(key_variable="TOGETHERAI_API_KEY"),
    "vercel_ai_gateway": _GATEWAY,
    "vertex_ai": Provider(
        api=apis.GOOGLE,
        resells=True,
        family_apis={"claude": "anthropic"},
        search_excludes_functions=True,
        sign_in="Set GOOGLE_APPLICATION_CREDENTIALS, VERTEXAI_PROJECT and VERTEXAI_LOCATION.",
        pool_as_client=True,
    ),
    # A user's own Backend that names no provider is trusted with the schema.
    None: _GRAMMAR_SERVER,
}
_SHARED_APIS = {"direct": apis.DIRECT, "responses": apis.RESPONSES}
_BY_HOST = {provider.direct_host: provider for provider in _PROVIDERS.values() if provider.direct_host}


def provider_named(name: str | None) -> Provider:
    return _PROVIDERS.get(name, _PLAIN)


def provider_at(host: str) -> Provider | None:
    return _BY_HOST.get(host)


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
