"""The UI message stream of the Vercel AI SDK, as `useChat` reads it from version 6."""

from axar.serve._ai_sdk.chunks import Chunks
from axar.serve._ai_sdk.history import messages_of
from axar.serve._ai_sdk.request import read

__all__ = ["Chunks", "messages_of", "read"]
