"""Servers that cut a prompt which is too long, answer from the rest, and say nothing. Ollama is the best known."""

from __future__ import annotations

import re

from axar._request import Request
from axar._tokens import estimate_tokens, fixed_tokens
from axar.backends._history import Json
from axar.errors import ContextOverflowError
from axar.results import Usage

# Ollama's window on a small machine, whatever the model could take.
_DEFAULT_WINDOW = 4096
_ROOM_FOR_THE_ANSWER = 2048
# No tokenizer makes less than a token of each of these: a word, three digits, or four characters of an unspaced script.
_AT_LEAST_A_TOKEN = r"[A-Za-z\u00c0-\u0dff]+|[0-9]{1,3}|[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]{1,4}"


def window_for(request: Request) -> int | None:
    """The window that the request needs, if Ollama's default may be too small.

    Ollama loads the model again for each new size, so there are few sizes. It lowers one that the model lacks.
    """
    prompt = fixed_tokens(request) + estimate_tokens(request.messages)
    needed = prompt * 5 // 4 + (request.settings.max_tokens or _ROOM_FOR_THE_ANSWER)
    return 1 << (needed - 1).bit_length() if needed > _DEFAULT_WINDOW else None


def check_prompt_was_read(request: Request, body: Json, usage: Usage, is_hosted: bool) -> None:
    """Raise `ContextOverflowError` if the server counted fewer tokens than the prompt can possibly have.

    Args:
        is_hosted: Whether the model's name is that of a provider which refuses a long prompt.
    """
    counted = usage.input_tokens
    if (is_hosted or counted <= 1024) and not _is_size_of_a_window(counted):
        return
    counted += usage.cached_tokens + usage.cache_write_tokens  # Some gateways leave these out of the total.
    if estimate_tokens(request.system) + estimate_tokens(request.messages) < counted * 1.5:
        return

    fewest = sum(len(re.findall(_AT_LEAST_A_TOKEN, text)) for text in _texts(body["messages"]))
    if counted < fewest * 0.9:
        message = (
            f"{request.backend.name}: the server cut the prompt: it read {usage.input_tokens:,} tokens of at least "
            f"{fewest:,}. Its window is too small (on Ollama, set OLLAMA_CONTEXT_LENGTH or use ollama_chat:MODEL). "
            "Shorten the input, or use Compaction or Chunked."
        )
        error = ContextOverflowError(message, status=None, window=usage.input_tokens)
        error._billed = usage
        raise error


def _is_size_of_a_window(tokens: int) -> bool:
    """Whether it is within a few tokens of a power of two. A server keeps a whole window, or half of one."""
    if tokens < 500:
        return False
    nearest = 1 << ((tokens + 8).bit_length() - 1)
    return abs(tokens - nearest) <= 8


def _texts(messages: list[Json]) -> list[str]:
    texts = []
    for message in messages:
        content = message.get("content") or ""
        texts += [content] if isinstance(content, str) else [part.get("text", "") for part in content]
    return texts
