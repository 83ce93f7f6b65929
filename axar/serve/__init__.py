"""Conversations for chat front ends, over AG-UI and the Vercel AI SDK's message stream. It needs the extra `serve`."""

from axar._extras import require

require("starlette", package="starlette", extra="serve")
require("ag_ui.core", package="ag-ui-protocol", extra="serve")

from axar.serve._app import chat_app  # noqa: E402

__all__ = ["chat_app"]
