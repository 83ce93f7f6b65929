"""What the commands that run an agent over documents have in common."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from axar._declare.spec import spec_of
from axar._launch.overrides import using
from axar._output.shape import Shape
from axar._runtime.drivers import run_sync
from axar._runtime.middleware import Middleware
from axar.batch import Batch
from axar.batch._checkpoint import CheckpointFile
from axar.cli import _target
from axar.cli._settings import with_reasks
from axar.cli._tables import Table
from axar.cli._terminal import note
from axar.documents._document import Document
from axar.documents._encoding import decode
from axar.documents._source import OcrMode
from axar.errors import AxarError, InputError
from axar.evaluation._wording import counted
from axar.extraction import extractor
from axar.extraction._images import PageImages
from axar.learning._learned import Learned
from axar.middleware._limits import Limits

_SCHEMA_KEYWORDS = {"type", "properties", "$ref", "anyOf", "oneOf", "allOf"}


@dataclass
class JobOptions:
    """The arguments and options that these commands share."""

    schema: str
    inputs: Sequence[str]
    instructions: str | None
    uncited: Literal["error", "flag"] | None
    column: str | None
    id_column: str | None
    sheet: str | None
    encoding: str | None
    ocr: OcrMode
    images: bool
    concurrency: int
    checkpoint: Path | None
    fresh: bool
    budget_usd: float | None
    budget_tokens: int | None
    engine: Any
    learned: Path | None = field(default=None, kw_only=True)
    reasks: int | None = field(default=None, kw_only=True)

    @cached_property
    def what_was_learned(self) -> Learned | None:
        return Learned.load(self.learned) if self.learned else None

    @property
    def table(self) -> Table | None:
        """How to read the inputs, if they are tables."""
        if self.column:
            return Table(self.column, self.id_column, self.sheet, self.encoding)
        return None

    @property
    def budget(self) -> Limits | None:
        if self.budget_usd or self.budget_tokens:
            return Limits(dollars=self.budget_usd, tokens=self.budget_tokens)
        return None

    def load(self, file: Path) -> Document:
        return Document.load(file, encoding=self.encoding, ocr=self.ocr)


@contextmanager
def job_setup(options: JobOptions, agent: Any, schema_file: Path | None, checkpoint: Path | None) -> Iterator[None]:
    """Apply the options that are not arguments of `run_batch`, and if the job stops, say what is kept of it.

    Enter it once all is checked, since `--fresh` deletes the checkpoint.
    """
    middleware = job_middleware(options, agent)
    if options.engine == "ray" and schema_file:
        _target.send_by_value(schema_file.parent)
    if options.fresh and checkpoint:
        run_sync(lambda: _delete_checkpoint(checkpoint))
    try:
        with using(*middleware):
            yield
    except (AxarError, KeyboardInterrupt) as error:
        done: Batch[Any] | None = getattr(error, "batch", None)
        if done and checkpoint:
            kept = counted(len(done) - done.failed, "row")
            note(f"Stopped with {kept} kept in {checkpoint}. Run again to carry on.")
        raise


def job_middleware(options: JobOptions, agent: Any) -> list[Middleware]:
    """What `--images` and `--learned` add to each run."""
    middleware: list[Middleware] = []
    if options.images and not _shows_pages(agent):
        middleware.append(PageImages())
    if options.what_was_learned:
        middleware.append(options.what_was_learned)
    return middleware


def load_schema(options: JobOptions) -> tuple[Any, Path | None]:
    """The agent for SCHEMA, and the file that it came from."""
    schema = options.schema
    found, file = _find_schema(schema)
    if not _target.is_agent(found):
        reader = extractor(found, instructions=options.instructions, uncited=options.uncited or "error")
        return with_reasks(reader, options.reasks), file
    if options.instructions or options.uncited:
        raise InputError(f"{schema}: is an agent, which --instructions and --uncited cannot change. Declare them.")
    return with_reasks(_target.as_instance(found, schema), options.reasks), file


def shape_of(schema: str) -> Shape:
    """The type of the answers for SCHEMA."""
    found, _ = _find_schema(schema)
    agent = _target.as_instance(found, schema) if _target.is_agent(found) else extractor(found)
    return spec_of(agent)._shape


def _find_schema(schema: str) -> tuple[Any, Path | None]:
    if schema.endswith(".py") or (":" in schema and not Path(schema).exists()):
        return _target.load(schema)
    return _json_schema(Path(schema)), Path(schema)


def _shows_pages(agent: Any) -> bool:
    return any(isinstance(item, PageImages) for item in spec_of(agent).middleware)


def _json_schema(file: Path) -> dict[str, Any]:
    try:
        schema = json.loads(decode(file.read_bytes(), str(file)))
    except json.JSONDecodeError as error:
        raise InputError(f"{file}:{error.lineno}: is not JSON ({error.msg}). Give a JSON Schema.") from None
    if not isinstance(schema, dict) or _SCHEMA_KEYWORDS.isdisjoint(schema):
        raise InputError(f'{file}: is not a JSON Schema. Give an object with "type" and "properties".')
    return schema


async def _delete_checkpoint(path: Path) -> None:
    checkpoint = CheckpointFile(path)
    try:
        await checkpoint.open()  # It refuses any other file, and one that a job is using.
    finally:
        await checkpoint.close()
    checkpoint.path.resolve().unlink()
