"""`axar extract --dry-run`."""

from __future__ import annotations

from pathlib import Path
from typing import Any, TextIO

from axar._launch.overrides import using
from axar._runtime.drivers import run_sync
from axar.batch._estimate import DryJob
from axar.cli._inputs import Inputs
from axar.cli._job import JobOptions, job_middleware
from axar.evaluation._wording import counted


def dry_run(options: JobOptions, agent: Any, inputs: Inputs, checkpoint: Path | None, out: TextIO) -> int:
    """Print the estimate, and give the exit code."""
    with using(*job_middleware(options, agent)):
        job = DryJob(agent, (item for _, item in inputs), None, False)
        run_sync(job.run)
    usage = job.batch().usage
    print(f"About {usage.input_tokens:,} input tokens in {counted(usage.requests, 'request')}.", file=out)
    return 0
