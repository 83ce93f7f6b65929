"""Holds a request to the types in its provider's own SDK. Only types are imported: no client is ever made."""

import json
import re
import types
import typing
import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from urllib.parse import unquote

import pydantic
import typing_extensions

_WRAPPERS = (typing_extensions.Required, typing_extensions.NotRequired, typing_extensions.ReadOnly)


def faults(sdk, request):
    """What the SDK's types do not allow in a request that the test server received."""
    return globals()[f"_{sdk}"](request.body, request)


def _openai(body, request):
    from openai.types.chat import completion_create_params as chat
    from openai.types.responses import response_create_params as responses

    if request.path.partition("?")[0].endswith("/responses"):
        kinds = responses.ResponseCreateParamsStreaming, responses.ResponseCreateParamsNonStreaming
    else:
        kinds = chat.CompletionCreateParamsStreaming, chat.CompletionCreateParamsNonStreaming
    return misfits(body, kinds[0] if request.streams else kinds[1])


def _anthropic(body, request):
    from anthropic.types import message_create_params as params

    return misfits(
        body, params.MessageCreateParamsStreaming if request.streams else params.MessageCreateParamsNonStreaming
    )


def _groq(body, request):
    from groq.types.chat.completion_create_params import CompletionCreateParams

    return misfits(body, CompletionCreateParams)


def _mistral(body, request):
    from mistralai.client import models

    return _refused(models.ChatCompletionStreamRequest if request.streams else models.ChatCompletionRequest, body)


def _google(body, request):
    return _refused(_generate_content(), body)


@cache
def _generate_content():
    """The SDK has a type for each part of the body, and none for the whole."""
    from google.genai import types as google
    from pydantic.alias_generators import to_camel

    class Body(pydantic.BaseModel, alias_generator=to_camel, validate_by_name=True):
        contents: list[google.Content]
        system_instruction: google.Content | None = None
        tools: list[google.Tool] = []
        tool_config: google.ToolConfig | None = None
        generation_config: google.GenerationConfig | None = None

    return Body


def _refused(model, body):
    # Google's SDK only warns of a value that one of its enums lacks.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            model.model_validate_json(json.dumps(body), extra="forbid")
        except pydantic.ValidationError as error:
            return [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
    return [str(warning.message) for warning in caught if warning.category is UserWarning]


@cache
def bedrock_service():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    return ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))


def _botocore(body, request):
    from botocore.validate import ParamValidator

    shape = bedrock_service().operation_model("ConverseStream" if request.streams else "Converse").input_shape
    params = {**body, "modelId": unquote(request.path.split("/")[-2])}
    report = ParamValidator().validate(params, shape)
    return report.generate_report().splitlines() or list(_left_to_the_server(params, shape, "body"))


def _left_to_the_server(value, shape, path):
    """The enums, patterns and upper limits of botocore's model, which its validator does not check."""
    limits = shape.metadata
    if "enum" in limits and value not in limits["enum"]:
        yield f"{path}: {value!r} is not one of {limits['enum']}"
    if "pattern" in limits and not re.fullmatch(limits["pattern"], value):
        yield f"{path}: {value!r} does not match {limits['pattern']}"
    if "max" in limits and (value if isinstance(value, (int, float)) else len(value)) > limits["max"]:
        yield f"{path}: is over {limits['max']}"

    if shape.type_name == "structure" and not shape.is_document_type:
        for name, item in value.items():
            yield from _left_to_the_server(item, shape.members[name], f"{path}.{name}")
    elif shape.type_name == "list":
        for item in value:
            yield from _left_to_the_server(item, shape.member, path)


def misfits(value, kind, path="body"):
    """Where JSON is not of a type made of `TypedDict`s. Pydantic would not look inside their many `Iterable`s."""
    origin = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if kind in (object, typing.Any):
        return []
    if hasattr(kind, "__value__"):
        return misfits(value, kind.__value__, path)
    if origin in (*_WRAPPERS, typing.Annotated):
        return misfits(value, arguments[0], path)
    if origin in (typing.Union, types.UnionType):
        return min((misfits(value, member, path) for member in arguments), key=_distance)
    if origin is typing.Literal:
        return [] if value in arguments else [f"{path}: {value!r} is not one of {arguments}"]

    if isinstance(value, dict) and typing_extensions.is_typeddict(kind):
        return _misfit_fields(value, kind, path)
    if isinstance(value, dict) and origin and issubclass(origin, Mapping):
        return [fault for name, item in value.items() for fault in misfits(item, arguments[1], f"{path}.{name}")]
    if isinstance(value, list) and _is_list(origin):
        return [fault for at, item in enumerate(value) for fault in misfits(item, arguments[0], f"{path}.{at}")]
    if type(value) is kind or (kind is float and type(value) is int):
        return []
    return [f"{path}: {value!r:.60} is of the wrong type"]


def _is_list(origin):
    return bool(origin) and issubclass(origin, Iterable) and not issubclass(origin, Mapping)


def _misfit_fields(value, kind, path):
    fields = _fields(kind)
    required = [name for name, field in fields.items() if typing.get_origin(field) is typing_extensions.Required]
    found = [f"{path}.{name}: is missing" for name in required if name not in value]
    for name, item in value.items():
        found += misfits(item, fields[name], f"{path}.{name}") if name in fields else [f"{path}.{name}: is not a field"]
    return found


@cache
def _fields(kind):
    return typing_extensions.get_type_hints(kind, include_extras=True)


def _distance(found):
    """The member of a union that was meant is the one whose faults lie deepest, and are fewest."""
    depth = min((fault.partition(":")[0].count(".") for fault in found), default=1000)
    has_other_tag = any(re.search(r"\.(type|role): '", fault) for fault in found)
    return -depth, has_other_tag, len(found)
