"""A view of the HTTP exchanges that LiteLLM makes on our pools, and the limit on the size of a reply."""

from __future__ import annotations

import re
import struct
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from axar.backends._aiohttp_internals import observe_body
from axar.backends._failures import Fault
from axar.backends._traffic import add_call, is_recording

if TYPE_CHECKING:
    import aiohttp

# Both count bytes after decompression. A stream takes about 330 bytes a token, so this holds 400,000 tokens.
MAX_REPLY_BYTES = 128 * 2**20
MAX_ERROR_BYTES = 2**20

_ZLIB_ENCODINGS = {"gzip", "deflate"}
_COMPRESSIONS = {*_ZLIB_ENCODINGS, "br", "zstd"}


def reply_too_large() -> Fault:
    return Fault(f"the reply is larger than the limit of {MAX_REPLY_BYTES // 2**20} MiB", invalid=True)


class Exchange:
    """The response to a request that is made while this is the `current_exchange`.

    LiteLLM rewrites statuses, leaves out parts of replies and does not close every stream; this has the facts.

    Attributes:
        began: Whether a request went by our pool at all.
        body: What has been read of the response, decompressed.
    """

    def __init__(self) -> None:
        self.began = False
        self.response: aiohttp.ClientResponse | None = None
        self.body = bytearray()
        self._fault: Fault | None = None
        self._on_other_pools: list[Exchange] = []
        self._limit = MAX_REPLY_BYTES
        self._compressions: list[str] = []
        self._inflater: Any = None

    def check(self) -> None:
        """If we stopped the reading of a response, raise the reason. LiteLLM turns it into an exception of its own."""
        for exchange in (self, *self._on_other_pools):
            if exchange._fault:
                raise exchange._fault

    def answered(self) -> Exchange:
        """The exchange that has the reply: this one, or the last on one of LiteLLM's own pools."""
        return self if self.began or not self._on_other_pools else self._on_other_pools[-1]

    def events(self) -> list[dict[str, Any]]:
        """The provider's own JSON: the whole reply, or the events of a stream."""
        return list(_json_objects(self._json_texts()))

    def events_from_the_end(self, having: re.Pattern[bytes]) -> Iterator[dict[str, Any]]:
        """Those that match, last first. Only as many are parsed as are asked for."""
        return _json_objects(filter(having.search, reversed(self._json_texts())))

    def _json_texts(self) -> list[bytearray]:
        content_type = self.response.content_type if self.response else ""
        if content_type == "application/vnd.amazon.eventstream":
            return _aws_payloads(self.body)
        lines = self.body.splitlines()
        if len(lines) > 1 and lines[0].startswith(b"{") and lines[0].endswith(b"}"):  # Ollama streams JSON lines.
            return lines
        return [line.removeprefix(b"data:") for line in lines if line.startswith(b"data:")] or [self.body]

    def failure(self, otherwise: str) -> Fault | None:
        """The fault that the response stands for, if its status is bad. `otherwise` is its text if it has no body."""
        if self.response is None or self.response.status < 300:
            return None
        return Fault(bytes(self.body) or otherwise, self.response.status, self.response.headers)

    def follow(self, response: aiohttp.ClientResponse) -> None:
        """Start to record `response`, in place of any earlier one."""
        self.response = response
        self.body = bytearray()
        self._limit = MAX_REPLY_BYTES if response.status < 300 else MAX_ERROR_BYTES
        encodings = ",".join(response.headers.getall("Content-Encoding", ())).lower().split(",")
        self._compressions = [name for name in map(str.strip, encodings) if name in _COMPRESSIONS]
        self._inflater = None
        observe_body(response, self._record)

    def limit(self, response: aiohttp.ClientResponse) -> Exchange:
        """Hold a response to the limit, even on one of LiteLLM's own pools, such as Azure's. Gives what follows it."""
        if response is self.response:
            return self
        other = Exchange()
        other.follow(response)
        self._on_other_pools.append(other)
        return other

    def _record(self, block: bytes) -> None:
        # LiteLLM decompresses a block whatever its size, so it gets only those that we have seen to fit.
        try:
            if self._compressions:
                self._inflate(block)
            else:
                self.body += block
            if len(self.body) > self._limit:
                raise reply_too_large()
        except Fault as fault:
            del self.body[MAX_ERROR_BYTES:]
            self._fault = self.failure(fault.text) or fault
            raise OSError(fault.text) from None

    def _inflate(self, block: bytes) -> None:
        compression = ", ".join(self._compressions)
        if compression not in _ZLIB_ENCODINGS:
            raise Fault(f"the reply is compressed with {compression}, which was not asked for", invalid=True)

        while block and len(self.body) <= self._limit:
            if self._inflater is None or self._inflater.eof:  # One gzip body may have several members.
                self._inflater = zlib.decompressobj(_window_bits(compression, block[0]))
            try:
                self.body += self._inflater.decompress(block, MAX_ERROR_BYTES)
            except zlib.error:
                raise Fault(f"the reply is not valid {compression} data") from None
            block = self._inflater.unused_data or self._inflater.unconsumed_tail


def _json_objects(texts: Iterable[bytearray]) -> Iterator[dict[str, Any]]:
    for text in texts:
        try:
            event = from_json(text)
        except ValueError:
            continue
        if isinstance(event, dict):
            yield event


def _aws_payloads(body: bytearray) -> list[bytearray]:
    """A frame is its length, that of its headers, a checksum, the headers, the payload and another checksum."""
    payloads = []
    start = 0
    while start + 16 <= len(body):
        length, headers_length = struct.unpack_from(">II", body, start)
        payloads.append(body[start + 12 + headers_length : start + length - 4])
        start += max(length, 16)
    return payloads


def _window_bits(compression: str, first_byte: int) -> int:
    """What tells zlib the kind of header to expect. Some servers send deflate with none."""
    if compression == "gzip":
        return zlib.MAX_WBITS + 16
    has_header = first_byte & 0x0F == zlib.DEFLATED
    return zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS


current_exchange: ContextVar[Exchange | None] = ContextVar("axar_exchange", default=None)


async def record_exchange(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """The aiohttp middleware that fills in the `current_exchange`, if there is one."""
    exchange = current_exchange.get()
    if exchange is None:
        return await (_add_to_traffic(request, send) if is_recording() else send(request))

    exchange.began = True
    request.headers["Accept-Encoding"] = "identity"
    response = await send(request)
    exchange.follow(response)
    return response


async def _add_to_traffic(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    body = request.body if isinstance(request.body, bytes) else await request.body.as_bytes()
    call = add_call(request.method, request.url, request.headers, body)
    response = await send(request)
    call.answered(response.status, response.headers, bytearray())
    observe_body(response, call.reply.extend)
    return response


async def limit_exchange(request: Any, send: Callable[[], Awaitable[aiohttp.ClientResponse]]) -> aiohttp.ClientResponse:
    """Goes round each httpx request that LiteLLM sends, on any pool. Only those that it sends for us are touched."""
    exchange = current_exchange.get()
    if exchange is None:
        return await send()

    request.headers["Accept-Encoding"] = "gzip, deflate"  # The size of no other compression can be measured here.
    call = add_call(request.method, request.url, request.headers, await request.aread()) if is_recording() else None
    response = await send()
    follower = exchange.limit(response)
    if call:
        call.answered(response.status, response.headers, follower.body)
    return response
