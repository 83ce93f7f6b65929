"""Putting a mail and all that is attached to it together."""

from __future__ import annotations

import io
from contextlib import suppress
from email.message import Message
from zipfile import BadZipFile, ZipFile

from axar.documents import _limits
from axar.documents._page import Content, Page
from axar.documents._readers.common.characters import well_formed
from axar.documents._readers.mail import attachments
from axar.documents._readers.mail.body import Body, body_of, headers_of
from axar.documents._readers.mail.parsing import children_of, content_of, parse
from axar.documents._readers.mail.pictures import Role, role_of
from axar.documents._source import Source
from axar.errors import AxarError, InputError

_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_MAILS = ("message/rfc822", "message/global")


def read_mail(source: Source) -> str | Content:
    mail = _Mail(source)
    mail.add_message(mail.parse(source.data), str(source.path), depth=0)
    text = well_formed("\n\n".join(text for text in mail.texts if text.strip()))
    return Content(mail.pages, text) if mail.pages else text


class _Mail:
    """Forwarded mails are read here too, and not as files of their own, so that the limits hold for the whole."""

    def __init__(self, source: Source) -> None:
        self.texts: list[str] = []
        self.pages: list[Page] = []
        self._source = source
        self._parts = 0
        self._attachments = 0
        self._unpacked_size = 0
        self._seen: set[tuple[str, bytes]] = set()

    def parse(self, data: bytes) -> Message:
        _limits.check_mail_lines(self._source.path, max(data.count(b"\n"), data.count(b"\r")))
        try:
            return parse(data, self._count_part)
        except RecursionError:
            raise InputError(f"{self._source.path}: its parts are nested too deeply. Save them singly.") from None

    def add_message(self, message: Message, name: str, depth: int) -> None:
        if message.get_content_type() in _ENCRYPTED:
            raise InputError(f"{name}: is encrypted, or sealed in its signature. Save it as PDF from a mail program.")
        body = body_of(self._source, message)
        heading = f"Attachment: {name}\n" if depth else ""
        self.texts += [heading + headers_of(message), *body.texts]
        for part in body.attachments:
            try:
                self._add_attachment(part, body, depth)
            except AxarError as error:
                self._warn(f"attachment {attachments.shown_name(part)!r} was not read: {_reason(error, part)}")

    def _add_attachment(self, part: Message, body: Body, depth: int) -> None:
        name = attachments.shown_name(part)
        role = role_of(part, body.shown) if attachments.is_picture(part) else Role.CONTENT
        if role is Role.ORNAMENT:
            return
        if role is Role.UNSURE:
            raise InputError(f"{name}: is a small picture in the text, taken for a logo. Read it singly if it is not.")
        if attachments.is_unsupported(part):
            raise InputError(f"{name}: its format is not supported. Save what it holds as PDF or text.")
        self._attachments += 1
        if self._attachments > _limits.MAX_ATTACHMENTS:
            raise InputError(f"{name}: is past the limit of {_limits.MAX_ATTACHMENTS} attachments. Read it singly.")

        if part.get_content_type() in _MAILS or attachments.path_of(part).suffix.lower() == ".eml":
            self._add_forwarded(part, name, depth + 1)
        elif part.is_multipart():
            # A report on a delivery is made of blocks of headers.
            self.texts += ["\n".join(map(": ".join, block.items())) for block in children_of(part)]
        else:
            self._add_file(part, name)

    def _add_forwarded(self, part: Message, name: str, depth: int) -> None:
        if depth > _limits.MAX_MAIL_DEPTH:
            raise InputError(f"{name}: is inside more than {_limits.MAX_MAIL_DEPTH} other mails. Read it singly.")
        if not part.is_multipart():
            self.add_message(self.parse(content_of(part)), name, depth)
            return
        message = children_of(part)[0]
        # The standard forbids encoding a forwarded mail, but some programs do, and the parser then finds no headers.
        encoding = part.get("Content-Transfer-Encoding", "").strip().lower()
        if encoding == "base64" and not message.keys():
            message["Content-Transfer-Encoding"] = encoding
            message = self.parse(content_of(message))
        self.add_message(message, name, depth)

    def _add_file(self, part: Message, name: str) -> None:
        path = attachments.path_of(part)
        data = attachments.data_of(part)
        # Each reply in a thread, and each alternative of a body, may carry the same file again.
        if (name, data) in self._seen:
            return
        self._seen.add((name, data))
        self._take_room(name, _unpacked_size(data))
        content = self._source.read_part(self._source._replace(path=path, data=data, warn=self._warn, encoding=None))

        heading = f"Attachment: {name}\n"
        if isinstance(content, str):
            self._take_room(name, max(0, len(content) - len(data)))
            self.texts.append(heading + content.strip("\n"))
            return
        if len(self.pages) + len(content.pages) > _limits.MAX_PAGES:
            raise InputError(f"{name}: takes the mail over the limit of {_limits.MAX_PAGES:,} pages. Read it singly.")
        first, *others = content.pages
        self.pages += [first.after(heading), *others]

    def _count_part(self) -> None:
        self._parts += 1
        _limits.check_mail_parts(self._source.path, self._parts)

    def _take_room(self, name: str, size: int) -> None:
        if self._unpacked_size + size > _limits.MAX_UNPACKED_BYTES:
            limit = _limits.MAX_UNPACKED_BYTES >> 20
            raise InputError(f"{name}: takes the mail over the limit of {limit} MiB unpacked. Read it singly.")
        self._unpacked_size += size

    def _warn(self, message: str) -> None:
        self._source.warn(f"{self._source.path.name}: {message}")


def _reason(error: AxarError, part: Message) -> str:
    """The error's message, without what the warning says already."""
    reason = str(error)
    for said in (f"{attachments.path_of(part)}: ", f"{attachments.shown_name(part)}: ", "cannot be read, since "):
        reason = reason.removeprefix(said)
    return reason


def _unpacked_size(data: bytes) -> int:
    # The file's own reader says what is wrong with a damaged archive.
    with suppress(BadZipFile, ValueError, NotImplementedError), ZipFile(io.BytesIO(data)) as archive:
        return sum(entry.file_size for entry in archive.infolist())
    return len(data)
