"""What `stream()` and `astream()` give, and the partial values that they yield."""

from axar._output.partial_values import Partial
from axar._runtime.stream import AsyncStream, Stream

__all__ = ["AsyncStream", "Partial", "Stream"]
