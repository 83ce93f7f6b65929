"""Features that wrap a run. Add them with `@use` or `using`."""

from typing import TYPE_CHECKING

from axar._lazy import lazy_names
from axar._runtime.middleware import Middleware, NextModel, NextOutput, NextRun, NextTool
from axar._runtime.run import Call, Run

if TYPE_CHECKING:
    from axar.compaction._middleware import Compaction
    from axar.extraction._chunking.middleware import Chunked
    from axar.learning._learned import Learned
    from axar.middleware._approval import Approver
    from axar.middleware._cache.middleware import Cache
    from axar.middleware._console import ConsoleTrace
    from axar.middleware._fallback import Fallback
    from axar.middleware._key_pool.middleware import KeyPool
    from axar.middleware._limits import Limits
    from axar.middleware._reflect import Reflect
    from axar.middleware._safety import SafetyGuard
    from axar.middleware._text_tools.middleware import TextTools
    from axar.middleware._tracing import Tracing

__all__ = [
    "Approver",
    "Cache",
    "Call",
    "Chunked",
    "Compaction",
    "ConsoleTrace",
    "Fallback",
    "KeyPool",
    "Learned",
    "Limits",
    "Middleware",
    "NextModel",
    "NextOutput",
    "NextRun",
    "NextTool",
    "Reflect",
    "Run",
    "SafetyGuard",
    "TextTools",
    "Tracing",
]

_HOMES = {
    "Approver": "axar.middleware._approval",
    "Cache": "axar.middleware._cache.middleware",
    "Chunked": "axar.extraction._chunking.middleware",
    "Compaction": "axar.compaction._middleware",
    "ConsoleTrace": "axar.middleware._console",
    "Fallback": "axar.middleware._fallback",
    "KeyPool": "axar.middleware._key_pool.middleware",
    "Learned": "axar.learning._learned",
    "Limits": "axar.middleware._limits",
    "Reflect": "axar.middleware._reflect",
    "SafetyGuard": "axar.middleware._safety",
    "TextTools": "axar.middleware._text_tools.middleware",
    "Tracing": "axar.middleware._tracing",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_names(__name__, _HOMES)
