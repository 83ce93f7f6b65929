"""Conversations for chat front ends, over AG-UI and the Vercel AI SDK's message stream. It needs the extra `serve`."""

from axar._extras import require

for module in ("starlette", "ag_ui.core"):
    require(module, extra="serve")

from axar.serve._app import chat_app  # noqa: E402

__all__ = ["chat_app"]
