"""From a model's name to its backend."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from axar._request import Backend
from axar._settings import EXAMPLE_MODEL, check_settings
from axar.backends._profiles import canonical_name
from axar.errors import DefinitionError


def resolve(model: str | Backend) -> Backend:
    """The backend for `model`: cheap, and the same object for the same name. A bad name is a `DefinitionError`."""
    if isinstance(model, Backend):
        return model
    if not isinstance(model, str):
        raise DefinitionError(f"model: {model!r} is not a model. Give a name such as '{EXAMPLE_MODEL}', or a Backend.")
    return _backend_named(model.strip())


def check_model(where: str, model: Any, settings: Mapping[str, Any]) -> None:
    """Raise `DefinitionError`, starting with `where`, for a bad model or setting. `model` may be `None`."""
    check_settings(where, settings)
    if model is None:
        return
    if not isinstance(model, (str, Backend)):
        raise DefinitionError(f"{where}: the model must be a name such as '{EXAMPLE_MODEL}', or a Backend object.")
    try:
        resolve(model)
    except DefinitionError as error:
        raise DefinitionError(f"{where}: {error}") from None


def new_backend(name: str) -> Backend:
    provider, model = _split(name)
    if not model or provider == "":
        raise DefinitionError(f"model: {name!r} is incomplete. Write 'provider:model', such as '{EXAMPLE_MODEL}'.")

    if name.startswith("local:"):
        from axar.backends._local import LocalBackend

        return LocalBackend(model)
    if name.startswith("direct:"):
        from axar.backends._direct import DirectBackend

        return DirectBackend(name, model)
    from axar.backends._litellm import LiteLLMBackend

    return LiteLLMBackend(name, canonical_name(provider), model)


_backend_named = cache(new_backend)


def _split(name: str) -> tuple[str | None, str]:
    """The provider, if one is named, and the model."""
    # The first colon or slash ends the provider, so "ollama/llama3:8b" keeps its tag.
    pieces = re.split("[:/]", name, maxsplit=1)
    is_fine_tuned = name.startswith("ft:")  # The colons are a part of such a model's own name.
    if len(pieces) == 1 or is_fine_tuned:
        return None, name
    return pieces[0], pieces[1]
