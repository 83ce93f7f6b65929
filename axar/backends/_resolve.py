"""From a model's name to its backend."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from axar._request import Backend
from axar._settings import check_settings
from axar.errors import DefinitionError


def resolve(model: str | Backend) -> Backend:
    """The backend for `model`: cheap, and the same object for the same name. A bad name is a `DefinitionError`."""
    if isinstance(model, Backend):
        return model
    if not isinstance(model, str):
        raise DefinitionError(f"model: {model!r} is no model. Give a name such as 'openai:gpt-4o-mini', or a Backend.")
    return _named(model.strip())


def check_model(where: str, model: Any, settings: Mapping[str, Any]) -> None:
    check_settings(where, settings)
    if model is not None:
        if not isinstance(model, (str, Backend)):
            raise DefinitionError(
                f"{where}: the model must be a name such as 'openai:gpt-4o-mini', or a Backend object."
            )
        try:
            resolve(model)
        except DefinitionError as error:
            raise DefinitionError(f"{where}: {error}") from None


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
