"""From a caller's input to the message that opens a run."""

from __future__ import annotations

import os
from collections.abc import Iterable
from enum import Enum
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from axar._attachment import Attachment, Collected
from axar._output.pydantic_schemas import input_schema
from axar._output.validators import adapter_for, explain
from axar.documents._document import Document
from axar.errors import DefinitionError, InputError
from axar.messages import Message, Text
from axar.tools._function import described

Attachments = Iterable[Attachment | os.PathLike[str]]


class InputType:
    """An agent's `In`.

    Attributes:
        guide: What the system prompt says about its fields; empty unless they are described.
    """

    def __init__(self, name: str, declared: Any) -> None:
        self._name, self._is_text, self.guide = name, declared is str, ""
        if self._is_text:
            self._adapter: TypeAdapter[Any] | None = None
            return
        try:
            self._adapter = adapter_for(declared)
            fields = described(input_schema(self._adapter))
        except Exception as error:
            raise DefinitionError(f"{name}: pydantic cannot validate its input type {declared!r}. {error}") from None
        self.guide = fields and f"The input has these fields:\n{fields}"

    def read(self, value: Any, attachments: Attachments) -> tuple[Any, Message, Document | None]:
        """The validated input, its message, and the document that cited values are looked for in."""
        files = Collected()
        if self._adapter:
            try:
                value = self._adapter.validate_python(value)
            except ValidationError as error:
                raise InputError(f"{self._name}: the input is invalid. {explain(error)}") from None
        elif not isinstance(value, (str, Document)):
            raise InputError(
                f"{self._name}: takes text, and got {type(value).__name__}. "
                "Pass a str or a Document (for a file, Document.load(path)), or declare Agent[In, Out]."
            )
        source = None
        if isinstance(value, (str, Document)) and not isinstance(value, Enum):
            source = value if isinstance(value, Document) else Document(value)
            text = source.text
        else:
            text = self._dump(value, files)
        files += self._attachments(attachments)
        if not text.strip() and not files:
            raise InputError(f"{self._name}: the input is empty, which providers refuse. Give text or an attachment.")
        return value, Message("user", (Text(text), *files) if text else tuple(files)), source

    def _dump(self, value: Any, files: Collected) -> str:
        assert self._adapter
        try:
            return self._adapter.dump_json(value, by_alias=True, context=files, warnings=False).decode()
        except PydanticSerializationError as error:
            raise InputError(f"{self._name}: the input cannot be written as JSON. {error}") from None

    def _attachments(self, given: Attachments) -> list[Attachment]:
        items: list[Any] = [given] if isinstance(given, (str, bytes, Attachment, os.PathLike)) else list(given)
        if not all(isinstance(item, (Attachment, os.PathLike)) for item in items):
            raise InputError(
                f"{self._name}: an attachment must be an Attachment or a Path; a string is never opened. "
                "Use Attachment.from_path, from_bytes or from_url."
            )
        return [item if isinstance(item, Attachment) else Attachment.from_path(item) for item in items]
