"""Making a fork wait for a moment at which no other thread is running LiteLLM's code.

LiteLLM imports modules and builds tables on first use, under locks of which some are in Rust. A child that is forked
while another thread holds one waits for it for ever. That is likeliest in a server that forks just after its warm-up
request, while LiteLLM is still logging it.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from types import FrameType

from axar.backends._loading import import_lock

_LONGEST_WAIT = 10.0
_POLL_SECONDS = 0.001
_UNINTERRUPTED_SECONDS = 1.0
# What runs LiteLLM's code for us: an event loop, or a thread of an executor.
_RUNNERS = {"asyncio", "concurrent"}
# A thread that is in one of these is waiting, as in a user's own blocking call of LiteLLM, and may be for a long time.
_WAITS = {"httpcore", "httpcore2", "queue", "selectors", "socket", "ssl"}

# The interpreter's switch interval, while a fork has changed it.
_usual_interval: float | None = None


def hold_forks_while_busy() -> None:
    """Call this once."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


def _before_fork() -> None:
    global _usual_interval
    import_lock.acquire()
    _usual_interval = sys.getswitchinterval()
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        # No other thread may get a turn between the check and the fork.
        sys.setswitchinterval(_UNINTERRUPTED_SECONDS)
        if not _is_busy():
            return
        sys.setswitchinterval(_usual_interval)
        time.sleep(_POLL_SECONDS)


def _after_fork() -> None:
    global _usual_interval
    if _usual_interval is not None:  # It is not set if these hooks were added while the fork was under way.
        sys.setswitchinterval(_usual_interval)
        _usual_interval = None
        import_lock.release()


def _is_busy() -> bool:
    innermost_frames = sys._current_frames()
    del innermost_frames[threading.get_ident()]
    for frame in innermost_frames.values():
        packages = _packages_on_stack(frame)
        if "litellm" in packages and packages[0] not in _WAITS and _RUNNERS.intersection(packages):
            return True
    return False


def _packages_on_stack(frame: FrameType | None) -> list[str]:
    """The top-level package of each frame, innermost first."""
    packages = []
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        packages.append(module.partition(".")[0])
        frame = frame.f_back
    return packages
