"""Starting Ray, or joining its cluster."""

import os
import sys
import threading
from typing import Any
from unittest.mock import patch

from axar._extras import require
from axar._threads import Job

_starting = threading.Lock()


async def start_ray() -> Any:
    job = Job(connect)
    # Linux ends Ray's processes with the thread that started them, so that one has to stay.
    stays = not (ray := sys.modules.get("ray")) or not ray.is_initialized()
    threading.Thread(target=_host, args=(job, stays), name="axar-ray", daemon=True).start()
    return await job.result()


def connect() -> Any:
    """Ray, joined to the cluster that was given, or else to a new one that only this machine can reach."""
    ray = require("ray", package="ray", extra="ray")
    with _starting:
        if ray.is_initialized():
            return ray
        if os.environ.get("RAY_ADDRESS"):
            ray.init()
            return ray
        # Ray has no options for these. Without the first two it listens on the network. The third is a process that
        # asks the cloud providers' metadata addresses, even with the dashboard and usage statistics off.
        with (
            patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"),
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
            patch("ray._private.node.Node.start_api_server"),
        ):
            ray.init("local", include_dashboard=False, logging_level="ERROR")
    return ray


def _host(job: Job[Any], stays: bool) -> None:
    job.execute()
    if stays:
        threading.Event().wait()
