"""A mail's own text, and which of its parts are attachments."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from email.message import Message
from email.utils import collapse_rfc2231_value

from axar.documents._readers.html.embedded import Embedded
from axar.documents._readers.html.layout import lay_out
from axar.documents._readers.mail.parsing import children_of, content_of, name_of, readable, text_of
from axar.documents._source import Source

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
# Signatures, the icon of a file from an old Mac, and further copies of the body for Gmail and for watches.
_NOT_CONTENT = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature", "applefile", "x-amp-html", "watch-html")
_LINK = re.compile(r"(?:https?://|cid:|mailto:)\S+")
_WORD = re.compile(r"\w")
_NUMBER = re.compile(r"\d")
_QUOTED_LINE = re.compile(r"(>*) ?(.*)")
# Newsletters fill the preview of a mail with long runs of these.
_FILLER = re.compile("(?:[\u034f\u00ad\u200b\u200c\ufeff] *){3,}")


@dataclass
class Body:
    """`shown` has the pictures that the text refers to."""

    texts: list[str] = field(default_factory=list)
    attachments: list[Message] = field(default_factory=list)
    shown: list[Embedded] = field(default_factory=list)


def headers_of(message: Message) -> str:
    values = {name: ", ".join(map(readable, message.get_all(name, []))) for name in _HEADERS}
    return "\n".join(f"{name}: {value}" for name, value in values.items() if value)


def body_of(source: Source, part: Message) -> Body:
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        bodies = [body_of(source, child) for child in children_of(part)]
        return _best_of(bodies) if part.get_content_subtype() == "alternative" else _all_of(bodies)
    if part.get_content_subtype() in _NOT_CONTENT:
        return Body()
    # A multipart whose boundary is missing is shown as it is.
    is_text = part.get_content_type() in ("text/plain", "text/html") or part.get_content_maintype() == "multipart"
    if not is_text or part.get_content_disposition() == "attachment" or name_of(part):
        return Body(attachments=[part])

    text = text_of(content_of(part), source.encoding or part.get_content_charset())
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if part.get_content_subtype() == "html":
        layout = lay_out(source.path, text, may_pad=False)
        return Body([_tidy(layout.text)], shown=layout.embedded)
    if _parameter(part, "format") == "flowed":
        text = _unwrap(text, deletes_space=_parameter(part, "delsp") == "yes")
    return Body([text.strip("\n").rstrip()])


def _parameter(part: Message, name: str) -> str:
    return collapse_rfc2231_value(part.get_param(name, "")).lower()


def _all_of(bodies: list[Body]) -> Body:
    whole = Body()
    for body in bodies:
        whole.texts += body.texts
        whole.attachments += body.attachments
        whole.shown += body.shown
    return whole


def _best_of(alternatives: list[Body]) -> Body:
    """Mail programs show the last alternative, but it may only say "open this in a browser", as any of them may."""
    whole = _all_of(alternatives)
    whole.texts = []
    for alternative in reversed(alternatives):
        if _says_much_more(alternative.texts, whole.texts):
            whole.texts = alternative.texts
    return whole


def _says_much_more(texts: list[str], other_texts: list[str]) -> bool:
    text = _LINK.sub("", " ".join(texts))
    other = _LINK.sub("", " ".join(other_texts))
    if not other.strip():
        return True
    letters = len(_WORD.findall(text))
    other_letters = len(_WORD.findall(other))
    has_the_only_figures = _NUMBER.search(text) is not None and _NUMBER.search(other) is None
    return letters > 2 * other_letters or (has_the_only_figures and 2 * letters > other_letters)


def _tidy(text: str) -> str:
    lines = (line.rstrip() for line in _FILLER.sub("", text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def _unwrap(text: str, deletes_space: bool) -> str:
    """In `format=flowed`, a line that ends in a space goes on in the next one that is quoted as deeply."""
    lines: list[list[str]] = []
    open_quote = None
    for quote, content in (_QUOTED_LINE.findall(line)[0] for line in text.split("\n")):
        if quote != open_quote:
            lines.append([f"{quote} " if quote else ""])
        goes_on = content.endswith(" ") and content != "-- "
        lines[-1].append(content[:-1] if goes_on and deletes_space else content)
        open_quote = quote if goes_on else None
    return "\n".join("".join(line) for line in lines)
