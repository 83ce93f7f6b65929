"""Who is inside a turn with tools, and whether they still are."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from functools import cache
from pathlib import Path

from axar._stored.entries import Owner

# The turns of this process that hold a conversation.
live_turns: set[str] = set()


def claim(turn: str, lease: float) -> Owner:
    return Owner(host=_host(), pid=os.getpid(), turn=turn, until=time.time() + lease)


def is_alive(owner: Owner) -> bool:
    """False if the owner is known to be dead, or has let its lease run out."""
    if owner["host"] == _host():
        if owner["pid"] == os.getpid():
            return owner["turn"] in live_turns
        if _has_ended(owner["pid"]):
            return False
    return time.time() < owner["until"]


@cache
def _host() -> str:
    """Names the space in which process ids mean something. Containers and cloned machines may share a host name."""
    name = socket.gethostname()
    with contextlib.suppress(OSError):
        name += f" {os.readlink('/proc/self/ns/pid')} {Path('/proc/sys/kernel/random/boot_id').read_text().strip()}"
    return name


def _has_ended(pid: int) -> bool:
    with contextlib.suppress(OSError):
        # A killed process stays listed, as a zombie, until its parent collects it.
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    try:
        if os.name == "posix":  # On Windows, signal 0 is Ctrl-C.
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
