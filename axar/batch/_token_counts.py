"""The tokens that a request and its answer are likely to be billed as.

`axar._tokens` goes by bytes. That is enough to stay inside a window, and decides where chunks are cut, but it counts
far too few in the figures and capitals of a receipt.
"""

from __future__ import annotations

import json
import re

from axar._attachment import Attachment
from axar._output.expected import Expected
from axar._request import Request
from axar._tokens import MEDIA_TOKENS
from axar.messages import Text

# What common tokenizers make about one token of.
_PIECE = re.compile(
    r"""
      [A-Z]?[a-z]{1,8} | [A-Z]{1,4} | \d{1,3}
    | [^\w\s]{1,3}\n*
    | \s{1,16}(?=[ ]\d) | [ ](?=\d) | \s{2,16} | \n     # A space joins the word after it, but not a number.
    | [\u0080-\u07ff]{1,3} | [^\x00-\x7f]               # Greek, Cyrillic, Hebrew and Arabic; then other scripts.
    """,
    re.VERBOSE,
)
_MESSAGE_TOKENS = 4
# This model bills a picture at 2,833 tokens and 5,667 for each tile, of which an upright sheet of paper has six.
_COSTLY_PICTURES = re.compile(r"gpt-4o-mini")
_COSTLY_PAGE = 2833 + 6 * 5667
_FREE_TEXT_TOKENS = 10
_OTHER_VALUE_TOKENS = 5


def text_tokens(text: str) -> int:
    return sum(1 for _ in _PIECE.finditer(text))


def page_tokens(model: str) -> int:
    return _COSTLY_PAGE if _COSTLY_PICTURES.search(model) else MEDIA_TOKENS


def pages_in(request: Request) -> int:
    return sum(isinstance(part, Attachment) for message in request.messages for part in message.parts)


def input_tokens(request: Request) -> int:
    """For a first request, as its backend gets it."""
    texts = [request.system]
    texts += [part.text for message in request.messages for part in message.parts if isinstance(part, Text)]
    for tool in request.tools:
        texts += [tool.name, tool.description, _compact(tool.parameters)]
    if request.output:
        texts.append(_compact(request.output.schema))
    framing = _MESSAGE_TOKENS * (len(request.messages) + 2)
    return framing + sum(map(text_tokens, texts)) + pages_in(request) * page_tokens(request.backend.name)


def _compact(schema: object) -> str:
    return json.dumps(schema, ensure_ascii=False, separators=(",", ":"), default=dict)


def field_tokens(expected: Expected, outer: tuple[Expected, ...] = ()) -> int:
    """For an answer in which every field is filled in, less its lists."""
    if expected in outer or "array" in expected.kinds:
        return 1
    if not expected.fields:
        return _FREE_TEXT_TOKENS if expected.free_text else _OTHER_VALUE_TOKENS
    inner = (*outer, expected)
    return sum(text_tokens(f', "{key}": ') + field_tokens(expected.child(key), inner) for key in expected.fields)
