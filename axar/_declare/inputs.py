"""From a caller's input to the message that opens a run."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from axar._attachment import Attachment, CollectedAttachments
from axar._output.pydantic_schemas import TypeTraits, eager_adapter, input_schema
from axar._output.validators import adapter_for, explain
from axar._output.values import with_iterators_read
from axar._runtime.plan import Input
from axar.documents._document import Document
from axar.errors import DefinitionError, InputError
from axar.messages import Message, Text
from axar.tools._result_schema import described

Attachments = Iterable[Attachment | os.PathLike[str]]

_FIRST_IS_INPUT = (
    "The first type in Agent[In, Out] is the input's, not the answer's or that of dependencies. "
    "To take text, declare Agent[str, Out], and keep dependencies in attributes."
)


class InputType:
    """An agent's `In`.

    Attributes:
        field_notes: What the system prompt says about its fields; empty unless they are described.
    """

    def __init__(self, name: str, declared: Any) -> None:
        self._name = name
        self._adapter: TypeAdapter[Any] | None = None
        self.field_notes = ""
        if declared is str:
            return
        try:
            self._adapter = adapter_for(declared)
            fields = described(input_schema(self._adapter))
        except Exception as error:
            raise DefinitionError(
                f"{name}: pydantic cannot validate its input type {declared!r}. {_FIRST_IS_INPUT} {error}"
            ) from None
        self._is_lazy = TypeTraits.of(self._adapter).is_lazy
        self._writer = eager_adapter(self._adapter) if self._is_lazy else self._adapter
        if fields:
            self.field_notes = f"The input has these fields:\n{fields}"

    def read(self, value: Any, attachments: Attachments) -> Input:
        """The validated input, with its message.

        Raises:
            InputError: If the input or an attachment is invalid, or if there is nothing to send.
        """
        value = self._validated(value)
        files = CollectedAttachments()
        source = None
        if isinstance(value, (str, Document)) and not isinstance(value, Enum):
            source = value if isinstance(value, Document) else Document(value)
            text = source.text
            files.warnings += source.warnings
        else:
            text = self._dump(value, files)
        files += self._attachments(attachments)
        if not text.strip() and not files:
            raise InputError(f"{self._name}: the input is empty, which providers refuse. Give text or an attachment.")
        parts = (Text(text), *files) if text else tuple(files)
        return Input(value, Message("user", parts), source, files.warnings)

    def from_text(self, text: str) -> Any:
        """The text itself if the agent takes text, and else its value as JSON. Raises `InputError`."""
        if self._adapter is None:
            return text
        with suppress(ValidationError):
            self._adapter.validate_python(text, strict=True)
            return text
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            raise InputError(f"{self._name}: takes JSON that fits its input type. {explain(error)}") from None

    def _validated(self, value: Any) -> Any:
        if self._adapter is None:
            if isinstance(value, (str, Document)):
                return value
            if _is_message_list(value):
                raise InputError(
                    f"{self._name}: takes text, and got a list of messages. "
                    "Pass the last one's text as the input, and the earlier ones as history=."
                )
            raise InputError(
                f"{self._name}: takes text, and got {type(value).__name__}. "
                "Pass a str or a Document (for a file, Document.load(path)), or declare Agent[In, Out]."
            )
        try:
            value = self._adapter.validate_python(value)
            # Writing the message would use an iterator up, and prompts and tools would then find it empty.
            return with_iterators_read(value) if self._is_lazy else value
        except ValidationError as error:
            hint = f" {_FIRST_IS_INPUT}" if _is_unwanted_text(value, error) else ""
            raise InputError(f"{self._name}: the input is invalid. {explain(error)}{hint}") from None

    def _dump(self, value: Any, files: CollectedAttachments) -> str:
        try:
            return self._writer.dump_json(value, by_alias=True, context=files, warnings=False).decode()
        except PydanticSerializationError as error:
            raise InputError(f"{self._name}: the input cannot be written as JSON. {error}") from None

    def _attachments(self, given: Attachments) -> list[Attachment]:
        is_single = isinstance(given, (str, bytes, Attachment, os.PathLike))
        items: list[Any] = [given] if is_single else list(given)
        if not all(isinstance(item, (Attachment, os.PathLike)) for item in items):
            raise InputError(
                f"{self._name}: an attachment must be an Attachment or a Path; a string is never opened. "
                "Use Attachment.from_path, from_bytes or from_url."
            )
        return [item if isinstance(item, Attachment) else Attachment.from_path(item) for item in items]


def _is_unwanted_text(value: Any, error: ValidationError) -> bool:
    """Whether text was refused for being text, which suggests `Agent[Out]` or `Agent[Deps, Out]`."""
    breaks_a_rule = error.errors()[0]["type"].startswith(("string_", "too_", "value_error", "assertion_error"))
    return isinstance(value, (str, Document)) and not breaks_a_rule


def _is_message_list(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return isinstance(value[0], Message) or (isinstance(value[0], dict) and "role" in value[0])
