"""The files that tools return, where the model cannot take them.

A user's own attachment is refused with an error, since the user can send another. Nobody chose what a tool returns, and
it stays in the history, so an error would end this run and every later turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from axar._attachment import Attachment
from axar.backends._attachments import attachment_part, bare_media_type
from axar.backends._profiles import api_named
from axar.backends._table import Entry
from axar.errors import InputError
from axar.messages import Message, ToolReturn

_COMMON_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_PHONE_IMAGES = ("image/heic", "image/heif")


class Intake(NamedTuple):
    """What one model takes. `api` is `None` if it takes no files, and `image_types` if those are not known."""

    api: str | None
    image_types: tuple[str, ...] | None = None
    takes_audio: bool = True

    @classmethod
    def of(cls, api: str, entry: Entry) -> Intake:
        is_known = "litellm_provider" in entry
        takes_any_file = api_named(api).takes_any_file
        image_types: tuple[str, ...] | None = None
        if entry.get("supports_vision") is False:
            image_types = ()
        elif is_known:
            image_types = _COMMON_IMAGES + _PHONE_IMAGES if takes_any_file else _COMMON_IMAGES
        # OpenAI's API carries audio, but few of its models hear, and the table marks those that do.
        return cls(api, image_types, entry.get("supports_audio_input", takes_any_file or not is_known))

    def takes(self, file: Attachment) -> bool:
        media_type = bare_media_type(file)
        if self.api is None or media_type == "image/svg+xml":
            return False
        if media_type.startswith("image/") and self.image_types is not None and media_type not in self.image_types:
            return False
        if media_type.startswith("audio/") and not self.takes_audio:
            return False
        try:
            attachment_part(file, self.api)
        except InputError:
            return False
        return True


def with_takeable_files(messages: Sequence[Message], intake: Intake) -> tuple[list[Message], list[str]]:
    """The messages with a note in place of each tool's file that the model cannot take, and a warning for each."""
    fitted = []
    warnings = []
    for message in messages:
        result = message.parts[0] if message.role == "tool" else None
        if isinstance(result, ToolReturn) and result.attachments:
            # Judging a file means encoding it, which is too slow to repeat for each request.
            if intake not in message._memo:
                message._memo[intake] = _stand_in(message, result, intake)
            if stand_in := message._memo[intake]:
                message, its_warnings = stand_in
                warnings += its_warnings
        fitted.append(message)
    return fitted, warnings


def _stand_in(message: Message, result: ToolReturn, intake: Intake) -> tuple[Message, list[str]] | None:
    """The message to send in place of this one, if any, and its warnings."""
    kept = []
    notes = []
    warnings = []
    for number, file in enumerate(result.attachments, 1):
        if intake.takes(file):
            kept.append(file)
        else:
            notes.append(f"[Attachment {number} is left out: you cannot be given this {file.media_type} file.]")
            warnings.append(f"The model cannot take the {file.media_type} from {result.name}, so it was left out.")
    if not notes:
        return None
    fitted = replace(result, content="\n".join([result.content, *notes]), attachments=tuple(kept))
    return replace(message, parts=(fitted,)), warnings
