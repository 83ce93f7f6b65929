"""Starting Ray, or joining its cluster.

This is the one file that uses Ray's internals, and the reason for the ceiling on its version in `pyproject.toml`.
Before raising that, check the two names in `_start_private_cluster` against Ray's source.
"""

import os
import sys
import threading
from typing import Any
from unittest.mock import patch

from axar._extras import require
from axar._threads import ForkSafeLock, ThreadCall

_starting = ForkSafeLock()


async def start_ray() -> Any:
    """The `ray` module, once `connect` has run on a thread of its own."""
    ray = sys.modules.get("ray")
    is_running = ray is not None and ray.is_initialized()
    job = ThreadCall(connect)

    def host() -> None:
        job.execute()
        if not is_running:
            # Linux ends Ray's processes with the thread that started them, so this one has to stay.
            threading.Event().wait()

    threading.Thread(target=host, name="axar-ray", daemon=True).start()
    return await job.result()


def connect() -> Any:
    """Ray, joined to the cluster that was given, or else to a new one that only this machine can reach."""
    ray = require("ray", extra="ray")
    with _starting:
        if ray.is_initialized():
            return ray
        if os.environ.get("RAY_ADDRESS"):
            ray.init()
        else:
            _start_private_cluster(ray)
    return ray


def _start_private_cluster(ray: Any) -> None:
    with (
        # The first keeps Ray's own processes on loopback.
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"),
        # This process read that variable when Ray was imported, which the user may have done. Passing a loopback
        # address does not help: Ray replaces it with the machine's network address.
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and usage statistics off, this server loads its statistics module, which asks the
        # cloud providers' metadata addresses before it looks at the setting. No option stops it.
        patch("ray._private.node.Node.start_api_server"),
    ):
        ray.init("local", include_dashboard=False, logging_level="ERROR")
