"""From a model's name to its backend."""

import re
from functools import cache

from axar._request import Backend
from axar.errors import DefinitionError


def resolve(model: str | Backend) -> Backend:
    """The backend for `model`: cheap, and the same object for the same name. A bad name is a `DefinitionError`."""
    if isinstance(model, Backend):
        return model
    if not isinstance(model, str):
        raise DefinitionError(f"model: {model!r} is no model. Give a name such as 'openai:gpt-4o-mini', or a Backend.")
    return _named(model.strip())


@cache
def _named(name: str) -> Backend:
    # The first colon or slash ends the provider, so "ollama/llama3:8b" keeps its tag.
    *prefix, model = [name] if name.startswith("ft:") else re.split("[:/]", name, maxsplit=1)
    provider = prefix[0] if prefix else None
    if not model or provider == "":
        raise DefinitionError(f"model: {name!r} is incomplete. Write 'provider:model', such as 'openai:gpt-4o-mini'.")
    if name.startswith("local:"):
        from axar.backends._local import LocalBackend

        return LocalBackend(model)
    if name.startswith("direct:"):
        from axar.backends._direct import DirectBackend

        return DirectBackend(name, model)
    from axar.backends._litellm import LiteLLMBackend

    return LiteLLMBackend(name, "gemini" if provider == "google" else provider, model)
