"""From an `Attachment` to a part of a chat message."""

from __future__ import annotations

import base64
import re
from typing import Any

from axar._attachment import Attachment
from axar.backends._profiles import api_named
from axar.errors import InputError

_AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
_TEXTUAL = re.compile(r"text/|application/(.*\+)?(json|xml|yaml|x-yaml|toml|sql|javascript)$")


def attachment_part(file: Attachment, api_name: str) -> dict[str, Any]:
    """The file as this API takes it. Raises `InputError` if the API would lose or refuse it."""
    media_type = bare_media_type(file)
    name = file.name or f"file.{media_type.partition('/')[2]}"
    if file.data and _TEXTUAL.match(media_type):
        return _text_part(file, file.data, name)

    api = api_named(api_name)
    encoded = base64.b64encode(file.data or b"").decode()
    url = file.url or f"data:{media_type};base64,{encoded}"
    if api.takes_any_file:
        field = "file_id" if file.url else "file_data"
        return {"type": "file", "file": {field: url, "format": media_type}}

    kind = _kind(media_type)
    if kind not in api.attachments:
        raise InputError(
            f"{name}: the {api_name} API takes no {media_type} attachments. Convert the file, or use another model."
        )
    if file.url and (url.startswith("gs:") or kind not in api.attachments_by_url):
        raise InputError(
            f"{name}: the {api_name} API cannot fetch this URL. Download it and use Attachment.from_bytes."
        )

    if kind in ("image", "video"):
        return {"type": f"{kind}_url", f"{kind}_url": {"url": url}}
    if kind == "audio":
        if media_type not in _AUDIO_FORMATS:
            raise InputError(f"{name}: the {api_name} API takes no {media_type} audio. Convert it to WAV or MP3.")
        return {"type": "input_audio", "input_audio": {"data": encoded, "format": _AUDIO_FORMATS[media_type]}}
    if file.url:
        return {"type": "file", "file": {"file_id": url}}
    return {"type": "file", "file": {"file_data": url, "filename": name}}


def bare_media_type(file: Attachment) -> str:
    """Without parameters, such as a charset."""
    return file.media_type.partition(";")[0].strip().lower()


def _kind(media_type: str) -> str:
    if media_type == "application/pdf":
        return "pdf"
    kind = media_type.partition("/")[0]
    return kind if kind in ("image", "audio", "video") else "other"


def _text_part(file: Attachment, data: bytes, name: str) -> dict[str, Any]:
    from axar.documents._encoding import decode

    charset = re.search(r'(?i);\s*charset="?([\w-]+)', file.media_type)
    text = decode(data, name, charset[1] if charset else None)
    return {"type": "text", "text": f"File {name}:\n{text}"}
