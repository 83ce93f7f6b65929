"""What must be unchanged for a stored row, or reply, to be used again. Changing it makes old checkpoints useless."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from axar._output.shape import adapter_for
from axar._request import Request
from axar._runtime.middleware import Middleware, Rank
from axar._runtime.run import Run
from axar._settings import without_secrets
from axar.backends._destination import destination
from axar.batch._codec import Codec
from axar.extraction._cited import Outline
from axar.messages import Message, ToolReturn
from axar.middleware._shared import deciding_settings

_SHAPING = (Rank.GUARDS, Rank.USER, Rank.CHUNKING, Rank.REFLECTION, Rank.COMPACTION, Rank.TEXT_TOOLS)


class _Declared(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> Any:
        # Pydantic's own has a pattern that differs between its versions.
        bounds = ("gt", "ge", "lt", "le", "multiple_of", "max_digits", "decimal_places")
        return {"format": "decimal", **{name: str(schema[name]) for name in bounds if name in schema}}

    def emit_warning(self, kind: Any, detail: str) -> None:
        """`Shape` reports what is wrong with a type."""


class Fingerprints:
    """The keys of one batch's rows. All that they share is hashed once."""

    def __init__(self, run: Run, codec: Codec) -> None:
        # The schema as declared, since the form in which it is sent may improve from release to release.
        kind = run.shape.declared
        self._agent = _digest(
            kind if isinstance(kind, Mapping) else adapter_for(kind).json_schema(schema_generator=_Declared),
            Outline(kind).schema,
            {name: list(getattr(cls, "model_fields", ())) for name, cls in codec.declared.items()},
            run.uncited,
            [_described(item) for item in run.chain.middleware if item._rank in _SHAPING],
        )
        self._last: Any = None

    def of(self, run: Run) -> bytes:
        """The key of an equipped run."""
        varying = (run.system, run.tools, run.provider_tools)
        if varying != self._last:
            self._last, self._shared = varying, self._agent + _setting(run.request())
        pages = run.source.page_starts if run.source else ()
        return sha256(self._shared + _said(run.opening) + str(pages).encode()).digest()[:16]


def request_key(request: Request) -> bytes:
    return sha256(_setting(request) + _said(request.messages)).digest()[:16]


def _setting(request: Request) -> bytes:
    address, output = destination(request.backend, request.settings)[1], request.output
    return _digest(
        request.backend.name,
        deciding_settings(request.settings) | ({"api_base": address} if address else {}),
        request.system,
        [(tool.name, tool.description, tool.parameters) for tool in request.tools],
        request.provider_tools,
        output and (output.name, output.mode),
    )


def _said(messages: Iterable[Message]) -> bytes:
    digest = sha256()
    for message in messages:
        for part in message.parts:
            for piece in (part, *part.attachments) if isinstance(part, ToolReturn) else (part,):
                for value in (message.role, *vars(piece).values()):
                    if isinstance(value, (str, bytes)):
                        data = value.encode(errors="surrogatepass") if isinstance(value, str) else value
                        digest.update(b"%d:%b" % (len(data), data))
    return digest.digest()


def _described(item: Middleware) -> Any:
    """Its class, options and examples. The numbers in a user's middleware may as well be counters."""
    kinds = (str, int, float) if type(item).__module__.startswith("axar.") else str
    options = without_secrets({name: value for name, value in vars(item).items() if isinstance(value, kinds)})
    options.pop("concurrency", None)
    examples = [example for example in getattr(item, "examples", None) or () if isinstance(example, Message)]
    return type(item).__name__, options, _said(examples)


def _digest(*data: Any) -> bytes:
    plain = to_jsonable_python(data, bytes_mode="base64", fallback=lambda value: type(value).__name__)
    return sha256(json.dumps(plain, sort_keys=True).encode()).digest()
