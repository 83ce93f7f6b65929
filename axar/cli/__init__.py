"""The `axar` command. Each command imports what it needs when it runs, so that `--help` answers at once."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TextIO

import click

from axar.cli._terminal import data_stream, describe, note
from axar.errors import GuardError, OutputError

if TYPE_CHECKING:
    from axar.cli._settings import Given

__all__ = ["main"]


def _read_settings(ctx: click.Context, param: click.Parameter, pairs: tuple[str, ...]) -> Given:
    """It runs while the arguments are read, before click could repeat a stray one that is a key."""
    from axar.cli._settings import read_settings

    return read_settings(pairs)


_FILE = click.Path(dir_okay=False, path_type=Path)
_model = click.option("-m", "--model", help="As provider:model. Default: the agent's, or else AXAR_MODEL.")
_api_base = click.option("--api-base", metavar="URL", help="The server. Keys come from the environment.")
_set = click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_read_settings,
    help="A model setting, such as temperature=0, or reasks. Repeat it for more.",
)
_json = click.option("--json", is_flag=True, help="Write JSON.")
_learned = click.option("--learned", type=_FILE, help="What `axar learn` wrote: adds examples and confidences.")
_port = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
_opens = click.option("--open/--no-open", "opens", default=None, help="Open the browser. Default: in a terminal.")
_store = click.option(
    "--store", metavar="FILE|URL", help="Keep conversations in SQLite, or at a postgresql:// address."
)
_JOB_OPTIONS = (
    _model,
    _api_base,
    _set,
    click.option("--instructions", help="Added to the prompt."),
    click.option(
        "--uncited", type=click.Choice(["error", "flag"]), help="For a Cited value that is not in its document."
    ),
    click.option("--column", metavar="NAME", help="Read tables, and take the text from this column."),
    click.option("--id-column", metavar="NAME", help="Default: a column called id, or else the row's number."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--encoding", metavar="NAME", help="Such as cp1252. Default: detected."),
    click.option(
        "--ocr", type=click.Choice(["auto", "never", "always"]), default="auto", help="Default: where needed."
    ),
    click.option("--images", is_flag=True, help="Also show the model the pages of PDFs and scans."),
    click.option("--concurrency", type=click.IntRange(1), default=8, show_default=True, help="Rows at once."),
    click.option("--checkpoint", type=_FILE, help="Where finished rows are kept. With -o: OUTPUT.axar.db."),
    click.option("--fresh", is_flag=True, help="Forget the finished rows, and start again."),
    click.option("--budget-usd", type=click.FloatRange(0, min_open=True), help="Stop after spending this much."),
    click.option("--budget-tokens", type=click.IntRange(1), help="Stop after this many tokens."),
    click.option("--engine", type=click.Choice(["local", "ray"]), default="local", show_default=True),
)


def _job_options(command: Callable[..., int]) -> Callable[..., int]:
    """Add the options of a command that runs an agent over documents."""
    for option in reversed(_JOB_OPTIONS):
        command = option(command)
    return command


class _Group(click.Group):
    """Turns every failure into one line and an exit code."""

    def invoke(self, ctx: click.Context) -> NoReturn:
        try:
            code = super().invoke(ctx)
        except click.exceptions.Exit:
            raise
        except click.ClickException as error:
            note(f"Error: {error.format_message()} See --help.", fg="red")
            code = 2
        except KeyboardInterrupt:
            click.echo(err=True, nl=sys.stderr.isatty())
            code = 130
        except Exception as error:
            if os.environ.get("AXAR_DEBUG"):
                raise
            from axar.cli._failures import for_a_shell

            note(f"Error: {for_a_shell(describe(error))}", fg="red")
            code = 1 if isinstance(error, (OutputError, GuardError)) else 2
        ctx.exit(code or 0)


@contextmanager
def _session(model: str | None = None, api_base: str | None = None, given: Given | None = None) -> Iterator[TextIO]:
    """Applies the options that all commands share, and gives the stream for their data."""
    from axar._launch.overrides import using

    settings = dict(given.model) if given else {}
    if api_base:
        settings["api_base"] = api_base
    with using(model=model, **settings), data_stream() as out:
        yield out


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="axar")
def main() -> None:
    """Run typed agents, and extract data that shows its evidence.

    Exit codes: 0 success, 1 some rows failed, 2 could not run, 3 below --min-accuracy.
    """


@main.command()
@click.argument("target")
@click.argument("input", required=False)
@_model
@_api_base
@_set
def run(target: str, input: str | None, model: str | None, api_base: str | None, settings: Given) -> None:
    """Run an agent once.

    TARGET is app.py:Agent or module:Agent. INPUT is text, or JSON for a typed input; without it, standard input is
    read. The answer is streamed to a terminal, and is JSON in a pipe.
    """
    from axar.cli import _run

    with _session(model, api_base, settings) as out:
        _run.run(target, input, out, settings.reasks)


@main.command()
@click.argument("target")
@_store
@click.option("--id", help="The stored conversation to begin or carry on.")
@_model
@_api_base
@_set
def chat(
    target: str, store: str | None, id: str | None, model: str | None, api_base: str | None, settings: Given
) -> int:
    """Talk to an agent, and approve or deny its tool calls.

    TARGET is app.py:Agent or module:Agent. Each line is a message; Ctrl-D leaves.
    """
    from axar.cli import _chat

    with _session(model, api_base, settings) as out:
        return _chat.chat(target, store, id, out, settings.reasks)


@main.command()
@click.argument("target")
@click.option("--mcp", is_flag=True, help="Serve it as an MCP tool, on standard input and output.")
@_store
@_port
@_opens
@_model
@_api_base
@_set
def serve(
    target: str,
    mcp: bool,
    store: str | None,
    port: int,
    opens: bool | None,
    model: str | None,
    api_base: str | None,
    settings: Given,
) -> None:
    """Talk to an agent in a browser, or serve it as an MCP tool.

    TARGET is app.py:Agent or module:Agent. The page, AG-UI and the AI SDK's stream are served on loopback.
    """
    from axar.cli._settings import with_reasks
    from axar.cli._target import load_agent

    if mcp and (store or port or opens):
        raise click.UsageError("--store, --port and --open are for the chat page, and not for --mcp.")
    with _session(model, api_base, settings) as out:
        agent = with_reasks(load_agent(target), settings.reasks)
        if mcp:
            from axar.cli._serve.mcp import serve_mcp

            serve_mcp(agent, out)
        else:
            from axar.cli._serve.chat import serve_chat

            serve_chat(agent, store, port, opens, out)


@main.command()
@click.argument("target")
@_model
@_set
@_json
def show(target: str, model: str | None, settings: Given, json: bool) -> None:
    """Show an agent's prompt, tools and schema as they would be sent."""
    from axar.cli import _describe

    with _session(model, given=settings) as out:
        _describe.show(target, json, out)


@main.command()
@click.argument("words", nargs=-1)
@click.option("--api-base", metavar="URL", help="Ask this server, in place of the bundled table.")
@_json
def models(words: tuple[str, ...], api_base: str | None, json: bool) -> None:
    """List models with their windows and prices.

    With WORDS, only the names that hold them all. Prices are dollars for a million tokens.
    """
    from axar.cli import _describe

    with _session() as out:
        _describe.models(words, api_base, json, out)


@main.command()
@click.argument("model", envvar="AXAR_MODEL")
@_api_base
@click.option("--key-from", metavar="VARIABLE", help="The variable that holds the key. Default: the provider's own.")
@_set
@click.option("--save", type=_FILE, help="Write the findings and the HTTP traffic, without keys, to this JSON file.")
def check(model: str, api_base: str | None, key_from: str | None, settings: Given, save: Path | None) -> int:
    """Try a model, for a few cents, and say what works and what to set.

    It tries text, a stream, typed output, tools, thinking and an image. Exit codes: 0 all that the model has works,
    1 something failed or needs a setting, 2 could not run, 3 only the model's answers were wrong.
    """
    from axar.cli._check import command

    given = {**settings.model, "api_base": api_base} if api_base else settings.model
    with _session() as out:
        return command.check(model, given, key_from, save, out)


@main.command()
@click.argument("schema")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", type=_FILE, help="A .xlsx, .csv or .jsonl file. Default: JSON Lines on stdout.")
@click.option("--rows", metavar="FIELD", help="One row for each item of this list.")
@click.option("--report", type=_FILE, help="Also write an HTML page that shows the results and their evidence.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N inputs.")
@click.option("--dry-run", is_flag=True, help="Estimate the tokens and the cost. Send and write nothing.")
@_learned
@_job_options
def extract(model: str | None, api_base: str | None, settings: Given, **options: Any) -> int:
    """Extract typed data from documents or a table's column.

    SCHEMA is file.py:Model, a JSON Schema file, or an agent. Each INPUT is a file, a folder or a glob. The same command
    again carries on where it stopped, and retries the rows that failed.
    """
    from axar.cli import _extract

    with _session(model, api_base, settings) as out:
        return _extract.extract(_extract.Options(**options, reasks=settings.reasks), out)


@main.command()
@click.argument("output", type=_FILE)
@_port
@_opens
def review(output: Path, port: int, opens: bool | None) -> int:
    """Check the doubtful values of a job in a browser, and correct them.

    OUTPUT is the file that extract wrote. Corrections are kept beside it, as labels.
    """
    from axar.cli._review import command

    with _session() as out:
        return command.review(output, port, opens, out)


@main.command("eval")
@click.argument("schema")
@click.argument("labels", type=_FILE)
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option("--min-accuracy", type=click.FloatRange(0, 1), help="Such as 0.95. Below it, the exit code is 3.")
@click.option("--compare", type=_FILE, help="The --json output of an earlier run on the same labels.")
@_json
@_learned
@_job_options
def evaluate(model: str | None, api_base: str | None, settings: Given, **options: Any) -> int:
    """Measure accuracy against labels.

    SCHEMA is as for extract. LABELS is JSON Lines of {"id": ..., "output": {...}}, or a table as extract writes it.
    An id is a document's path, or else is looked for among the INPUTs.
    """
    from axar.cli import _eval

    with _session(model, api_base, settings) as out:
        return _eval.run(_eval.Options(**options, reasks=settings.reasks), out)


@main.command()
@click.argument("schema")
@click.argument("labels", type=_FILE)
@click.argument("inputs", metavar="[INPUT]...", nargs=-1)
@click.option("-o", "--output", type=_FILE, required=True, help="A .json file. It will hold the labelled texts.")
@click.option("--max-error", type=float, default=0.02, show_default=True, help="The share that may be wrong.")
@click.option("--example-tokens", type=click.IntRange(0), default=2000, show_default=True, help="For each request.")
@_job_options
def learn(model: str | None, api_base: str | None, settings: Given, **options: Any) -> int:
    """Learn from labels which values can be accepted unseen.

    SCHEMA, LABELS and INPUT are as for eval. Give the file that it writes to extract or eval, as --learned.
    """
    from axar.cli import _learn

    with _session(model, api_base, settings) as out:
        return _learn.run(_learn.Options(**options, reasks=settings.reasks), out)
