"""What must be unchanged for a checkpoint's row, or reply, to be used again. A change here has users pay twice."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

from pydantic_core import to_jsonable_python

from axar._attachment import Attachment
from axar._output.pydantic_schemas import declared_schema
from axar._request import Request
from axar._settings import without_secrets
from axar._stored.identities import SHAPING_PLACES, Identity
from axar._stored.requests import forms_for_keys
from axar._stored.settings import deciding_settings
from axar._stored.values import declared_classes
from axar.backends._destination import destination
from axar.documents._picture import Picture
from axar.documents._words import Reader
from axar.messages import Citation, Message, ProviderActivity, Text, Thought, ToolCall, ToolReturn

_KEY_BYTES = 16
# The fields of each kind of part that count, in order.
_FIELDS_THAT_COUNT: dict[type, tuple[str, ...]] = {
    Text: ("text",),
    Thought: ("text",),
    Attachment: ("media_type", "data", "url", "name"),
    ToolCall: ("id", "name", "arguments"),
    ToolReturn: ("call_id", "name", "content", "status"),
    ProviderActivity: ("name",),
    Citation: ("url", "title", "text"),
}


class RowKeys:
    """The keys of one batch's rows. All that they share is hashed once.

    Args:
        output_type: As declared, since the form in which it is sent may improve from release to release.
        outline: Its schema with the `Cited` marks.
        middleware: The run's, outermost first.
    """

    def __init__(self, output_type: Any, outline: Mapping[str, Any], uncited: str, middleware: Iterable[Any]) -> None:
        schema = declared_schema(output_type)
        shaping = [item for item in middleware if item._axar_traits.place in SHAPING_PLACES]
        classes = declared_classes(output_type)
        # Under pydantic 2.13 a NamedTuple is not among them.
        without_tuples = {name: cls for name, cls in classes.items() if not issubclass(cls, tuple)}
        # The first release overlooked the fields of a middleware that has slots.
        forms = [
            _digest(
                schema,
                outline,
                {name: list(getattr(cls, "model_fields", ())) for name, cls in named.items()},
                uncited,
                [_identity_in_key(item, with_slots) for item in shaping],
            )
            for named in (classes, without_tuples)
            for with_slots in (True, False)
        ]
        self._agent_digests = list(dict.fromkeys(forms))
        self._last_varying: Any = None
        self._setups: list[bytes] = []

    def of(self, request: Request, page_starts: Sequence[int], pictures: Iterable[Picture] = ()) -> list[bytes]:
        """The key of the row whose first request this is, followed by any that an earlier release gave it.

        Args:
            pictures: The pages that the model is shown.
        """
        varying = (request.system, request.tools, request.provider_tools)
        if varying != self._last_varying:
            self._last_varying = varying
            setups = [_setup_digest(form) for form in forms_for_keys(request)]
            self._setups = [agent + setup for agent in self._agent_digests for setup in setups]
        given = _messages_digest(request.messages) + str(page_starts).encode()
        given += b"".join(picture.digest() for picture in pictures)
        return [sha256(setup + given).digest()[:_KEY_BYTES] for setup in self._setups]


def reply_keys(request: Request) -> list[bytes]:
    """The key of a reply that a row has had so far, followed by any that an earlier release gave it."""
    said = _messages_digest(request.messages)
    return [sha256(_setup_digest(form) + said).digest()[:_KEY_BYTES] for form in forms_for_keys(request)]


def scan_key(picture: Picture, reader: Reader | None) -> bytes:
    """The key of what OCR found in a picture. No version counts, so an upgrade changes no text, and no row's key."""
    return sha256(picture.digest() + _digest(_reader_identity(reader))).digest()[:_KEY_BYTES]


def _reader_identity(reader: Any) -> Any:
    """The name of a user's OCR engine, and the texts that it was set up with, such as a language."""
    if reader is None:
        return None
    if isinstance(reader, partial):
        return [_reader_identity(reader.func), reader.args, reader.keywords]
    name = getattr(reader, "__qualname__", type(reader).__qualname__)
    attributes = getattr(getattr(reader, "__self__", reader), "__dict__", {})
    return [name, without_secrets({key: value for key, value in attributes.items() if isinstance(value, str)})]


def _setup_digest(request: Request) -> bytes:
    """All of a request but its messages."""
    settings = deciding_settings(request.settings)
    if address := destination(request.backend, request.settings).address:
        settings["api_base"] = address
    return _digest(
        request.backend.name,
        settings,
        request.system,
        [(tool.name, tool.description, tool.parameters) for tool in request.tools],
        request.provider_tools,
        (request.output.name, request.output.mode) if request.output else None,
    )


def _messages_digest(messages: Iterable[Message]) -> bytes:
    digest = sha256()
    for message in messages:
        for value in _values_in(message):
            data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
            if isinstance(data, bytes):
                digest.update(b"%d:%b" % (len(data), data))
    return digest.digest()


def _values_in(message: Message) -> Iterator[Any]:
    """For each part, and each file in a tool's result, the message's role and then the fields that count."""
    for part in message.parts:
        attachments = part.attachments if isinstance(part, ToolReturn) else ()
        for piece in (part, *attachments):
            yield message.role
            for name in _FIELDS_THAT_COUNT[type(piece)]:
                yield getattr(piece, name)


def _identity_in_key(middleware: Any, with_slots: bool) -> tuple[str, dict[str, Any], bytes]:
    is_built_in = "_axar_identity" in vars(type(middleware))
    identity = middleware._axar_identity() if is_built_in else None
    name, options, examples = identity or _users_identity(middleware, with_slots)
    counted = {option: value for option, value in options.items() if isinstance(value, (str, int, float))}
    return name, without_secrets(counted), _messages_digest(examples)


def _users_identity(middleware: Any, with_slots: bool) -> Identity:
    """Its class's name, its texts and its examples. Its numbers are left out, since they may be counters."""
    attributes = dict(vars(middleware))
    if with_slots:
        slots = inspect.getmembers(type(middleware), inspect.ismemberdescriptor)
        attributes |= {name: getattr(middleware, name, None) for name, _ in slots}
    if inherited := middleware._axar_identity():
        # Of the built-in that it extends, only the options that are spelt out count.
        built_in = next(base for base in type(middleware).__mro__ if "_axar_identity" in vars(base))
        if dataclasses.is_dataclass(built_in):
            for field in dataclasses.fields(built_in):
                attributes.pop(field.name, None)
        attributes |= inherited.options
    attributes.pop("concurrency", None)
    texts = {name: value for name, value in attributes.items() if isinstance(value, str)}
    examples = [item for item in getattr(middleware, "examples", None) or () if isinstance(item, Message)]
    return Identity(type(middleware).__name__, texts, examples)


def _digest(*data: Any) -> bytes:
    plain = to_jsonable_python(data, bytes_mode="base64", fallback=lambda value: type(value).__name__)
    return sha256(json.dumps(plain, sort_keys=True).encode()).digest()
