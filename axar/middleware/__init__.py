"""Features that wrap a run. Add them with `@use` or `using`."""

from axar._builtin.approval import Approver
from axar._runtime.chain import Middleware
from axar._runtime.run import Call, Run

__all__ = ["Approver", "Call", "Middleware", "Run"]
