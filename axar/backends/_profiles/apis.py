"""The forms that a request can take. Most providers have one; `responses` and `direct` belong to no one provider."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Api(NamedTuple):
    """What one API takes and wants back. The defaults are those of a plain OpenAI-compatible server."""

    # The kinds of file that it carries besides text. Any other would be lost on the way, or refused.
    attachments: tuple[str, ...] = ("image",)
    # The kinds that it takes by URL, if it carries them at all.
    attachments_by_url: tuple[str, ...] = ("image", "video", "pdf", "other")
    # Every file goes as a `file` part with its media type, by data or by any URL.
    takes_any_file: bool = False

    # A message has a `name` field. Without one, the speaker's name goes before the text.
    names_speakers: bool = False
    # A history that starts with the assistant is refused.
    starts_with_user: bool = False
    # A tool's result that is JSON is parsed, and sent as data.
    parses_tool_results: bool = False
    # A reply is a list of blocks, whose order counts, and a tool's result can be marked as an error.
    has_blocks: bool = False

    # Function tools are strict unless they say that they are not.
    strict_by_default: bool = False
    # Its own forms of "web_search" and "code_execution".
    provider_tools: Mapping[str, Mapping[str, Any]] = {}
    # The only sampling settings that it has, or `None` if that depends on the model.
    only_settings: tuple[str, ...] | None = None

    # LiteLLM needs a reply's `provider_specific_fields` to rebuild the message in the next request.
    wants_provider_fields: bool = False
    # Those fields hold thought signatures, and the calls of provider tools in two halves.
    has_thought_signatures: bool = False
    # Where it wants its reasoning back. LiteLLM renames the field in replies, but not in requests.
    reasoning_field: str = "reasoning_content"


OPENAI_CHAT = Api(attachments=("image", "audio", "pdf"), names_speakers=True)

# Neither fetches a PDF from its URL. For OpenAI's own chat API, LiteLLM downloads it.
AZURE = DIRECT = OPENAI_CHAT._replace(attachments_by_url=("image",))

RESPONSES = Api(
    attachments=("image", "pdf", "other"),
    attachments_by_url=("image",),
    strict_by_default=True,
    provider_tools={
        "web_search": {"type": "web_search"},
        "code_execution": {"type": "code_interpreter", "container": {"type": "auto"}},
    },
    only_settings=("temperature", "top_p", "reasoning_effort"),
    wants_provider_fields=True,
)

ANTHROPIC = Api(
    attachments=("image", "pdf"),
    starts_with_user=True,
    has_blocks=True,
    provider_tools={
        "web_search": {"type": "web_search_20250305", "name": "web_search"},
        "code_execution": {"type": "code_execution_20250825", "name": "code_execution"},
    },
    wants_provider_fields=True,
)

BEDROCK = Api(
    attachments=("image", "video", "pdf", "other"), starts_with_user=True, has_blocks=True, wants_provider_fields=True
)

GOOGLE = Api(
    takes_any_file=True,
    starts_with_user=True,
    parses_tool_results=True,
    provider_tools={"web_search": {"googleSearch": {}}, "code_execution": {"codeExecution": {}}},
    wants_provider_fields=True,
    has_thought_signatures=True,
)
