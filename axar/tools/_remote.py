"""A tool behind an HTTP endpoint."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Unpack

from axar._attachment import Attachment
from axar._checks import check, whole_number
from axar._secrets import scrubbed
from axar.errors import ToolError
from axar.tools._endpoint import Endpoint
from axar.tools._tool import Tool, ToolContext, ToolOptions, ToolResult, arguments_shape

_FILES = ("image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf")
_ERROR_CHARACTERS = 2000


class RemoteTool(Tool):
    """A tool that POSTs its arguments as JSON. The response is its result, and a failure is told to the model.

    Args:
        name: What the model calls it.
        description: What the model is told of it.
        schema: The JSON Schema of the arguments, which are validated before they are sent.
        url: The endpoint. Redirects are not followed.
        headers: Sent with each call, beside its `Idempotency-Key`.
        max_bytes: Reading stops, and the call fails, once the decompressed response is larger.
        **options: As for `@tool`. `timeout` is 30 seconds by default.

    Raises:
        DefinitionError: If the name, the schema, the URL, a header or an option is invalid.

    Example:
        ```python
        schema = {"type": "object", "properties": {"kilos": {"type": "number"}}, "required": ["kilos"]}
        quote = RemoteTool("quote", "Get a shipping quote.", schema, "https://api.example.com/quote")
        ```
    """

    def __init__(
        self,
        name: str,
        description: str,
        schema: Mapping[str, Any],
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        max_bytes: int = 1_000_000,
        **options: Unpack[ToolOptions],
    ) -> None:
        options.setdefault("timeout", 30)
        super().__init__(name, description, arguments_shape(name, schema), **options)
        where = f"RemoteTool {name!r}"
        check(where, whole_number(1), max_bytes=max_bytes)
        self._endpoint = Endpoint(where, url, headers)
        self._max_bytes = max_bytes

    async def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> Any:
        import aiohttp
        from yarl import URL

        from axar.backends._http import proxy_for, session

        url = URL(self._endpoint.url)
        headers = {"Idempotency-Key": context().idempotency_key, **self._endpoint.headers}
        try:
            post = session().post(url, json=arguments, headers=headers, proxy=proxy_for(url), allow_redirects=False)
            async with post as response:
                return self._result(response, await self._read(response))
        except aiohttp.ClientConnectorError as error:
            problem = f"could not be reached ({type(error).__name__}), and did not run"
        except (aiohttp.ClientError, OSError) as error:
            problem = f"gave no whole response ({type(error).__name__}). It may have taken effect"
        # Raised outside the handlers, since aiohttp's errors hold the headers and would become its context.
        raise ToolError(f"{self.name} {problem}.")

    async def _read(self, response: Any) -> bytes:
        body = bytearray()
        async for piece in response.content.iter_chunked(2**16):
            body += piece
            if len(body) > self._max_bytes:
                raise ToolError(f"{self.name} ran, but its response is over the limit of {self._max_bytes:,} bytes.")
        return bytes(body)

    def _result(self, response: Any, body: bytes) -> str | ToolResult:
        status = response.status
        if 300 <= status < 400:
            raise ToolError(f"{self.name} answered with a redirect (HTTP {status}), which is not followed.")
        if status < 300 and body and response.content_type in _FILES:
            return ToolResult("The result is attached.", attachments=[Attachment(response.content_type, body)])
        try:
            text = body.decode(response.charset or "utf-8-sig", "replace")
        except LookupError:
            raise ToolError(f"{self.name} ran, but its response names an unknown character set.") from None
        if status >= 400:
            detail = scrubbed(text, self._endpoint.secrets)[:_ERROR_CHARACTERS]
            raise ToolError(f"{self.name} failed with HTTP {status}. {detail}".strip())
        return text or f"Done (HTTP {status})."

    def __repr__(self) -> str:
        return f"RemoteTool({self.name!r}, {self._endpoint.shown!r})"
