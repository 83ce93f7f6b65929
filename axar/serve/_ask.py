"""What a request asks for, in no protocol's words. Nothing else that a client sends is believed."""

from __future__ import annotations

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from axar._attachment import Attachment
from axar.errors import InputError
from axar.messages import Message

LONGEST_ID = 200


@dataclass(frozen=True)
class Said:
    """The last message of the user's.

    Attributes:
        has_links: Whether it also has files without their bytes. A stored message may, and a new one may not.
    """

    id: str
    text: str
    attachments: Sequence[Attachment] = ()
    has_links: bool = False

    @classmethod
    def sent(cls, id: str, text: str, files: Sequence[Attachment | None]) -> Said:
        """`None` among the `files` stands for a link."""
        return cls(checked_id(id, "message's id"), text, [file for file in files if file], None in files)

    @classmethod
    def stored(cls, id: str, message: Message) -> Said:
        files = [part for part in message.parts if isinstance(part, Attachment) and not part.url]
        return cls(id, message.text, files)

    @property
    def digest(self) -> str:
        """Tells a message that is sent again from another one with its id."""
        files = [hashlib.sha256(file.data or b"").hexdigest() for file in self.attachments]
        return hashlib.sha256(json.dumps([self.text, *files]).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Answer:
    """A client's answer to a call, which it names by the id of the pause or by that of the call.

    Attributes:
        value: The changed arguments, the reason for a denial, the result, or the error's text.
        is_text: Whether a result came as text, which may be JSON.
    """

    id: str
    kind: Literal["approve", "deny", "result", "error"]
    value: Any = None
    is_text: bool = False


@dataclass(frozen=True)
class Ask:
    """One request.

    Attributes:
        decisions: Answers that name a pause. One that names none is a mistake.
        results: Results in the client's history. All but those of calls that wait for one are passed over.
        has_replies: Whether anything stands after `said` in the client's history.
        regenerates: Whether to answer `said` anew. `None` if the protocol leaves that to be inferred.
        run_id: The same if the request is sent twice.
    """

    thread_id: str
    said: Said | None = None
    decisions: Sequence[Answer] = field(default_factory=list)
    results: Sequence[Answer] = field(default_factory=list)
    has_replies: bool = False
    regenerates: bool | None = False
    run_id: str | None = None


def last_turn_in(messages: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """The user's last message in a client's history, or `None`, and the messages that follow it."""
    for at in reversed(range(len(messages))):
        if messages[at].role == "user":
            return messages[at], messages[at + 1 :]
    return None, messages


def checked_id(id: str, what: str) -> str:
    if not (0 < len(id) <= LONGEST_ID and id.isprintable()):
        raise InputError(f"The {what} must be 1 to {LONGEST_ID} printable characters.")
    return id


def inline_file(url: str, media_type: str | None, name: str | None = None) -> Attachment | None:
    """`None` for any other address, since this server or its provider would fetch it for the client."""
    heading, _, content = url.partition(",")
    if not (heading.startswith("data:") and heading.endswith(";base64")):
        return None
    return decoded_file(content, media_type or heading.removeprefix("data:").removesuffix(";base64"), name)


def decoded_file(content: str, media_type: str, name: str | None = None) -> Attachment:
    try:
        return Attachment.from_bytes(b64decode(content, validate=True), media_type, name)
    except ValueError:
        raise InputError("An attachment's bytes are not valid base64.") from None


def data_url(file: Attachment) -> str:
    return file.url or f"data:{file.media_type};base64,{b64encode(file.data or b'').decode()}"
