"""Features that wrap a run. Add them with `@use` or `using`."""

from axar._builtin.approval import Approver
from axar._runtime.chain import Middleware
from axar._runtime.run import Call, Run
from axar.middleware._cache import Cache
from axar.middleware._chunked import Chunked
from axar.middleware._compaction import Compaction
from axar.middleware._console import ConsoleTrace
from axar.middleware._fallback import Fallback
from axar.middleware._key_pool import KeyPool
from axar.middleware._limits import Limits
from axar.middleware._reflect import Reflect
from axar.middleware._safety import SafetyGuard
from axar.middleware._text_tools import TextTools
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
    "Limits",
    "Middleware",
    "Reflect",
    "Run",
    "SafetyGuard",
    "TextTools",
    "Tracing",
]
