"""Files that travel with a message."""

from __future__ import annotations

import base64
import mimetypes
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote

from pydantic_core import SchemaSerializer, core_schema

from axar.errors import InputError

MAX_BYTES = 50 * 2**20
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(;[ -~]*)?")
# Types that providers take and that Python's table lacks or spells another way on some systems.
_BY_SUFFIX = {
    ".csv": "text/csv",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".wav": "audio/wav",
    ".webp": "image/webp",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}


@dataclass(frozen=True)
class Attachment:
    """An image, audio, video, PDF or other file, of at most 50 MiB. Make one with a `from_` method.

    Attributes:
        media_type: Such as `"image/png"`.
        data: The bytes, unless it has a `url`.
        url: Where the provider finds it, unless it has `data`.
        name: The file's name, if it has one.

    Example:
        ```python
        agent.run("What is this?", attachments=[Attachment.from_path("photo.jpg")])
        ```
    """

    media_type: str
    data: bytes | None = field(default=None, repr=False)
    url: str | None = None
    name: str | None = None
    __pydantic_serializer__: ClassVar[SchemaSerializer]

    def __post_init__(self) -> None:
        if (self.data is None) == (self.url is None):
            raise InputError("Attachment: needs data or a URL. Use Attachment.from_path, from_bytes or from_url.")
        if self.url is not None:
            _url_name(self.url)
        if not isinstance(self.media_type, str) or not _MEDIA_TYPE.fullmatch(self.media_type):
            raise InputError(f"Attachment: {self.media_type!r} is not a media type. Give one such as 'image/png'.")
        if self.data is not None:
            _check_size(self.name or "Attachment", len(self.data))

    @classmethod
    def from_path(cls, path: str | os.PathLike[str], media_type: str | None = None) -> Attachment:
        """Read a file now.

        Args:
            path: The file.
            media_type: Needed only if the file's extension does not show it.

        Raises:
            InputError: If the file cannot be read, is empty or too large, or its type is unknown.

        Example:
            ```python
            Attachment.from_path("invoice.pdf")
            ```
        """
        file = Path(path)
        try:
            _check_size(str(file), file.stat().st_size)
            data = file.read_bytes()
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(f"{file}: cannot be read ({reason}). Check the path.") from error
        return cls(media_type or _media_type(file.name), data, name=file.name)

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str, name: str | None = None) -> Attachment:
        """Attach bytes that you already hold.

        Args:
            data: The file's content.
            media_type: Such as `"image/png"`.
            name: A file name to show the model.

        Raises:
            InputError: If the data is not bytes, is empty or too large, or the media type is malformed.

        Example:
            ```python
            Attachment.from_bytes(upload.read(), "image/png")
            ```
        """
        if not isinstance(data, (bytes, bytearray, memoryview)):
            raise InputError(f"Attachment: from_bytes got {type(data).__name__}. Give bytes, or use from_path.")
        return cls(media_type, bytes(data), name=name)

    @classmethod
    def from_url(cls, url: str, media_type: str | None = None) -> Attachment:
        """Refer to a file by URL. The provider fetches it, or LiteLLM does for providers that cannot.

        Args:
            url: An `http`, `https` or `gs` URL.
            media_type: Needed only if the URL's extension does not show it.

        Raises:
            InputError: If the URL is of another kind, or the file's type is unknown.

        Example:
            ```python
            Attachment.from_url("https://example.com/chart.png")
            ```
        """
        name = _url_name(url)
        return cls(media_type or _media_type(name), url=url, name=name or None)

    def to_dict(self) -> dict[str, Any]:
        """The attachment as JSON data, with its bytes in base64."""
        data = None if self.data is None else base64.b64encode(self.data).decode()
        return {"media_type": self.media_type, "data": data, "url": self.url, "name": self.name}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Attachment:
        """The reverse of `to_dict`."""
        content = None if data["data"] is None else base64.b64decode(data["data"])
        return cls(data["media_type"], content, data["url"], data["name"])

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        # Instances only: text from a user or a model must never become a path or a URL.
        serializer = core_schema.plain_serializer_function_ser_schema(_serialize, info_arg=True, when_used="json")
        return core_schema.is_instance_schema(cls, serialization=serializer)


class CollectedAttachments(list[Attachment]):
    """A serialisation context that takes the attachments out of a value and leaves a label for each.

    Attributes:
        warnings: Those of the documents in the value.
    """

    def __init__(self, attachments: Iterable[Attachment] = ()) -> None:
        super().__init__(attachments)
        self.warnings: list[str] = []


def _serialize(attachment: Attachment, info: core_schema.SerializationInfo) -> Any:
    if not isinstance(info.context, CollectedAttachments):
        return attachment.to_dict()
    info.context.append(attachment)
    return f"[attachment {len(info.context)}: {attachment.name or attachment.media_type}]"


# Pydantic looks here when it meets an attachment where no type is declared, as in a plain dict.
Attachment.__pydantic_serializer__ = SchemaSerializer(Attachment.__get_pydantic_core_schema__(Attachment, None))


def _url_name(url: str) -> str:
    """The file name at the end of a URL's path. A URL that no provider takes is refused."""
    if not isinstance(url, str) or not re.match(r"(?i)(https?|gs)://[^/?#\s]", url):
        raise InputError("Attachment: the URL must be http, https or gs. For a file, use Attachment.from_path.")
    host_and_path = re.split("[?#]", url)[0].partition("://")[2]
    path = host_and_path.partition("/")[2]
    return unquote(path.rpartition("/")[2])


def _media_type(name: str) -> str:
    suffix = Path(name).suffix.lower()
    found = _BY_SUFFIX.get(suffix) or mimetypes.guess_type(f"file{suffix}")[0]
    if found is None:
        raise InputError(f"{name or 'Attachment'}: the name does not show the file's type. Pass media_type=.")
    return found


def _check_size(where: str, size: int) -> None:
    if size == 0:
        raise InputError(f"{where}: is empty. Attach a file with content.")
    if size > MAX_BYTES:
        raise InputError(f"{where}: is over the {MAX_BYTES >> 20} MiB limit for attachments. Shrink or split it.")
