"""An agent that fills in a type from a text."""

from __future__ import annotations

import types
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar, Unpack, overload

from typing_extensions import TypeForm

from axar import decorators
from axar._checks import check, one_of
from axar._declare.spec import spec_of
from axar._output.shape import Shape
from axar._request import Backend, Mode, Reply, Request
from axar._runtime.middleware import Middleware, NextModel
from axar._runtime.run import Run
from axar._settings import SettingArgs
from axar._stored import identities
from axar.agent import Agent
from axar.documents._document import Document
from axar.errors import DefinitionError, Retry
from axar.extraction._chunking.middleware import Chunked
from axar.extraction._cited import has_cited
from axar.extraction._images import PageImages
from axar.extraction._reasks.middleware import REASKS
from axar.messages import Message

T = TypeVar("T")
TextInput = str | Document

_PROMPT = "Extract the requested data from the user's text. Copy values as they stand there, and invent nothing."


class ExtractorArgs(SettingArgs, total=False):
    """The keywords of `extractor`, for typing a function that passes them on."""

    instructions: str | None
    examples: Iterable[tuple[TextInput, Any]]
    uncited: Literal["error", "flag"]
    mode: Mode
    reasks: int
    chunked: Chunked | bool
    images: bool


@overload
def extractor(  # type: ignore[overload-overlap, unused-ignore]
    output: Mapping[str, Any], /, model: str | Backend | None = None, **options: Unpack[ExtractorArgs]
) -> Agent[TextInput, Any]: ...
@overload
def extractor(
    output: TypeForm[T], /, model: str | Backend | None = None, **options: Unpack[ExtractorArgs]
) -> Agent[TextInput, T]: ...
def extractor(
    output: Any,
    /,
    model: str | Backend | None = None,
    *,
    instructions: str | None = None,
    examples: Iterable[tuple[TextInput, Any]] = (),
    uncited: Literal["error", "flag"] = "error",
    mode: Mode = "auto",
    reasks: int = 2,
    chunked: Chunked | bool = True,
    images: bool = False,
    **settings: Unpack[SettingArgs],
) -> Agent[TextInput, Any]:
    """An ordinary agent that reads a `str` or a `Document` of any length, and gives `output`.

    Args:
        output: Anything that pydantic validates, or a JSON Schema. Its `Cited` values are checked against the text.
        model: As for `@model`.
        instructions: Added to the system prompt.
        examples: Pairs of a text and its answer (a value of `output`, or plain data), shown as earlier turns.
        uncited: `"flag"` keeps a `Cited` value that is not in the text, and names it in `warnings`.
        mode: As for `@output`.
        reasks: As for `@output`.
        chunked: A `Chunked` with options of your own, or `False` never to split the text.
        images: Whether the model also sees the pages of a PDF or a scan. `Cited` still checks against the text.
        **settings: `temperature`, `max_tokens`, `api_key` and the other settings.

    Raises:
        DefinitionError: A model cannot be asked for `output`, or an example or an option is not valid.

    Example:
        ```python
        class Receipt(BaseModel):
            total: Cited[Decimal]


        result = extractor(Receipt).run_detailed(Document.load("receipt.pdf"))
        print(result.output.total, result.sources["total"])
        ```
    """
    if not isinstance(chunked, Chunked | bool):
        raise DefinitionError(f"extractor: chunked={chunked!r} is not allowed. Give Chunked(max_tokens=...), or False.")
    check("extractor", one_of(True, False), images=images)
    shape = Shape(output, "extractor")
    name = f"{shape.name}Extractor"
    # An agent that takes `str` takes a `Document` too.
    cls = types.new_class(name, (Agent[str, Any],), exec_body=lambda body: body.update(__module__="axar.extraction"))
    middleware: list[Middleware] = [Extraction(_turns(name, shape, examples)), REASKS]
    if images:
        middleware.append(PageImages())
    if chunked:
        middleware.append(Chunked() if chunked is True else chunked)
    # In the order in which decorators are applied, which is from the bottom up.
    decorators.use(*middleware)(cls)
    decorators.output(output, mode, reasks, uncited=uncited)(cls)
    if instructions:
        decorators.system_prompt(instructions, "instructions")(cls)
    decorators.system_prompt(_PROMPT, "extraction")(cls)
    decorators.model(model, **settings)(cls)
    # Both calls raise for a mistake, such as `Cited[bool]`, so that it shows here and not at the first run.
    has_cited(spec_of(cls).output_type)
    agent: Agent[TextInput, Any] = cls()
    return agent


@dataclass(eq=False)
class Extraction(Middleware):
    """Puts the examples before each request, but not into the history."""

    examples: Sequence[Message]

    def _axar_identity(self) -> identities.Identity:
        return identities.extraction(self.examples)

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        return await next(run, replace(request, messages=[*self.examples, *request.messages]))


def _turns(where: str, shape: Shape, examples: Iterable[tuple[TextInput, Any]]) -> list[Message]:
    turns = []
    for number, example in enumerate(examples):
        if not (isinstance(example, (tuple, list)) and len(example) == 2 and isinstance(example[0], TextInput)):
            raise DefinitionError(f"{where}: examples[{number}] is not a pair. Give (text, answer).")
        text, answer = example
        try:
            written = as_written(shape, shape.parse(shape.dump(answer)).value)
        except (Retry, ValueError) as error:
            raise DefinitionError(f"{where}: the answer of examples[{number}] is invalid ({error}). Fix it.") from None
        turns += [Message.user(str(text)), Message.assistant(written)]
    return turns


def as_written(shape: Shape, value: Any) -> str:
    """An answer as the model is asked to write it."""
    text = shape.dump(value)
    return f'{{"value":{text}}}' if shape.wrapped and not shape.is_text else text
