"""Generated classes, in which each declaration must take effect or be reported.

A program is written out as source, since much depends on what happens in a class body. Each of its methods logs that
it ran. The agent is then run by a model that calls every tool on offer.
"""

import contextlib
import functools
import itertools
import random
import sys
import traceback
import types
import warnings
from dataclasses import dataclass

import pytest

import axar
from axar.backends import Backend, ModelInfo, Reply
from axar.errors import DefinitionError
from axar.messages import Message, Text, ToolCall


def with_wraps(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def without_wraps(function):
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


REGISTRY = {}


def by_registry(function):
    key = len(REGISTRY)
    REGISTRY[key] = function
    return lambda *args, **kwargs: REGISTRY[key](*args, **kwargs)


def forgetful(function):
    return None


class Callable:
    def __init__(self, function):
        self.function = function

    def __call__(self, *args, **kwargs):
        return self.function(*args, **kwargs)


class Binding(Callable):
    def __get__(self, instance, owner):
        return self if instance is None else types.MethodType(self, instance)


class Updated(Callable):
    def __init__(self, function):
        super().__init__(function)
        functools.update_wrapper(self, function)
        self.function = function


class UpdatedBinding(Updated, Binding):
    pass


HARMLESS = ["with_wraps", "UpdatedBinding", "functools.lru_cache"]
OPAQUE = ["without_wraps", "by_registry", "forgetful", "Callable", "Binding"]
WRAPPERS = [
    *HARMLESS,
    *OPAQUE,
    "Updated",
    *("property", "staticmethod", "classmethod", "contextlib.contextmanager"),
    *("functools.cached_property", "functools.partialmethod", "functools.singledispatchmethod"),
]


@dataclass(frozen=True)
class Kind:
    decorator: str
    parameter: str
    gives: str


KINDS = [
    Kind("tool", "number: int", "'done'"),
    Kind("tool(timeout=30)", "", "'done'"),
    Kind("guard('input')", "value", "None"),
    Kind("guard('output')", "value", "None"),
    Kind("system_prompt", "", "'Be brief.'"),
    Kind("system_prompt(section='task')", "", "'Be brief.'"),
    Kind("toolset", "", "[]"),
    Kind("subagent", "", "Helper()"),
]
HOMES = ["agent", "parent", "mixin", "toolset"]
ACCIDENTS = ["no self", "self is a default", "yields", "redefined", "declared twice", "assigned", "field"]
ACCIDENTS += ["field with default", "child's field", "child's property", "attribute", "callable attribute", "namesake"]


def program(kind, above=(), below=(), home="agent", accident=None):
    first = {"no self": "", "self is a default": ""}.get(accident, "self")
    extra = "limit: int = 5" if accident == "self is a default" else ""
    parameters = ", ".join(filter(None, [first, kind.parameter, extra]))
    # The method has taken effect only if it was given the arguments that it asks for.
    name = kind.parameter.partition(":")[0]
    arguments = ", ".join(filter(None, [name, extra and "limit"]))
    body = [
        *(f"@{decorator}" for decorator in [*above, kind.decorator, *below]),
        f"def method({parameters}):",
        f"    ran.append([{arguments}])",
        f"    {'yield' if accident == 'yields' else 'return'} {kind.gives}",
    ]
    other = [f"def method({parameters}):", f"    return {kind.gives}"]
    body += {
        "redefined": other,
        "declared twice": [f"@{kind.decorator}", *other],
        "assigned": ["method = 3"],
        "field": ["method: int"],
        "field with default": ["method: int = 3"],
        "attribute": ["def __init__(self): self.method = 3"],
        "callable attribute": [f"def __init__(self): self.method = lambda *args, **kwargs: {kind.gives}"],
    }.get(accident, [])

    bases = "Agent" if home in ("agent", "parent") else ""
    lines = ["@dataclass(eq=False)"] if accident in ("field", "field with default") else []
    lines += [f"class Home({bases}):", *(f"    {line}" for line in body)]
    if accident == "child's field":
        lines += ["@dataclass(eq=False)", "class Home(Home):", "    method: int | None = None"]
    if accident == "child's property":
        lines += ["class Home(Home):", "    @property", "    def method(self): return 3"]
    if accident == "namesake":
        lines += [f"class Other({bases}):", *(f"    {line}" for line in [f"@{kind.decorator}", *other])]
        lines += ["class Home(Other, Home): pass"]
    lines += {
        "agent": ["Made = Home"],
        "parent": ["class Made(Home): pass"],
        "mixin": ["class Made(Home, Agent): pass"],
        "toolset": ["@toolset(Home())", "class Made(Agent): pass"],
    }[home]
    return "\n".join(lines)


class Helper(axar.Agent):
    pass


class CallsEveryTool(Backend):
    offline = True

    async def info(self):
        return ModelInfo(self.name, "scripted", tools=True)

    async def complete(self, request):
        if request.tools and request.messages[-1].role == "user":
            calls = [ToolCall(tool.name, tool.name, self.arguments(tool)) for tool in request.tools]
            return Reply(Message("assistant", tuple(calls)))
        return Reply(Message("assistant", (Text("text"),)))

    def arguments(self, tool):
        known = {"number": '"number": 7', "input": '"input": "text"'}
        return "{" + ", ".join(known[name] for name in tool.parameters["properties"] if name in known) + "}"


def outcome(source):
    """`"works"`, `"refused"`, `"warned"`, or else what went wrong."""
    ran = []
    names = {**vars(sys.modules[__name__]), **{name: getattr(axar, name) for name in axar.__all__}, "ran": ran}
    names["contextlib"] = contextlib
    with warnings.catch_warnings(record=True) as warned, axar.using(model=CallsEveryTool()):
        warnings.simplefilter("always")
        try:
            exec(compile(source, "<program>", "exec"), names)
            names["Made"]().run("text")
        except DefinitionError:
            return "refused"
        except Exception as error:
            # `lru_cache` refuses a property by itself, for one, before axar is asked.
            files = {frame.filename for frame in traceback.extract_tb(error.__traceback__)}
            is_pythons_own = files == {__file__, "<program>", functools.__file__}
            return "refused" if is_pythons_own else f"failed with {error!r}"
    if warned:
        return "warned"
    has_right_arguments = all(argument in (7, 5, "text") for arguments in ran for argument in arguments)
    return "works" if ran and has_right_arguments else "was dropped"


def assert_none_is_silent(sources):
    outcomes = {source: outcome(source) for source in sources}
    bad = [f"{source}\n--> {what}" for source, what in outcomes.items() if what not in ("works", "refused", "warned")]
    assert not bad, f"{len(bad)} of {len(outcomes)} programs, such as:\n\n" + "\n\n".join(bad[:5])


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.decorator)
def test_every_single_wrapper_and_accident(kind):
    sources = []
    for home in HOMES:
        sources += [program(kind, above=[wrapper], home=home) for wrapper in WRAPPERS]
        sources += [program(kind, below=[wrapper], home=home) for wrapper in WRAPPERS]
        sources += [program(kind, home=home, accident=accident) for accident in [None, *ACCIDENTS]]
    assert_none_is_silent(sources)


def test_two_of_axars_decorators_on_one_method():
    pairs = itertools.permutations({kind.decorator.replace("(timeout=30)", ""): kind for kind in KINDS}.values(), 2)
    for (upper, lower), between in itertools.product(pairs, [[], ["with_wraps"], ["without_wraps"]]):
        source = program(lower, above=[upper.decorator, *between])
        says_no_less = (upper.decorator, lower.decorator) == ("system_prompt(section='task')", "system_prompt")
        assert outcome(source) in ("refused", "warned") or says_no_less, source


@pytest.mark.parametrize("seed", range(4))
def test_random_stacks(seed):
    chance = random.Random(seed)

    def stack(wrappers):
        return [chance.choice(chance.choice([HARMLESS, wrappers])) for _ in range(chance.randrange(3))]

    def draw():
        accident = chance.choice(ACCIDENTS) if chance.random() < 0.3 else None
        # What lies under an opaque wrapper is not axar's to judge: the wrapper is then the method, and is called.
        below = stack([wrapper for wrapper in WRAPPERS if wrapper not in OPAQUE])
        return program(chance.choice(KINDS), stack(WRAPPERS), below, chance.choice(HOMES), accident)

    assert_none_is_silent(draw() for _ in range(250))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.decorator)
def test_what_is_sound_works_and_is_not_reported(kind):
    homes = HOMES if kind.decorator.startswith("tool(") or kind.decorator == "tool" else HOMES[:3]
    stacks = [[], *([wrapper] for wrapper in HARMLESS)]
    for home, above, below in itertools.product(homes, [*stacks, ["classmethod"]], [*stacks, ["classmethod"]]):
        if below == ["classmethod"] and above:
            continue  # No decorator can call a classmethod object.
        source = program(kind, above, below, home)
        assert outcome(source) == "works", source
    for home in homes:
        assert outcome(program(kind, below=["staticmethod"], home=home, accident="no self")) == "works"
