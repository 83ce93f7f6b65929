"""Random types, each with a way to write a valid reply, and ways to damage a reply in one place.

Every number and free string in a reply is different from all the others, so that each can be looked for in the value.
"""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Optional, Union

from pydantic import BaseModel, ConfigDict, Field, create_model
from typing_extensions import TypedDict

# Few names, so that the members of a union often share some.
NAMES = ["alpha", "beta", "gamma", "delta", "omega"]


class Made(NamedTuple):
    hint: Any
    write: Callable[[], Any]


class Maker:
    def __init__(self, rng):
        self.rng = rng
        self.numbers = itertools.count(1000)

    def anything(self, depth):
        if depth == 0:
            return self.scalar()
        kinds = [self.record, self.record, self.union, self.union, self.optional, self.collection, self.tagged]
        return self.rng.choice([*kinds, self.scalar])(depth - 1)

    def scalar(self, depth=0):
        return self.rng.choice(
            [
                Made(int, lambda: next(self.numbers)),
                Made(float, lambda: next(self.numbers) + 0.5),
                Made(str, lambda: f"text{next(self.numbers)}"),
            ]
        )

    def optional(self, depth):
        inner = self.anything(depth)
        return Made(Optional[inner.hint], lambda: inner.write() if self.rng.random() < 0.8 else None)  # noqa: UP045

    def collection(self, depth):
        item = self.anything(depth)
        kind = self.rng.choice([list, list, Iterable, Iterable, Sequence, tuple, dict])
        if kind is dict:
            return Made(dict[str, item.hint], lambda: {f"key{next(self.numbers)}": item.write() for _ in range(2)})
        hint = tuple[item.hint, ...] if kind is tuple else kind[item.hint]
        return Made(hint, lambda: [item.write() for _ in range(self.rng.randint(1, 2))])

    def union(self, depth):
        kinds = [self.record, self.record, self.record, self.empty, self.collection]
        members = [self.rng.choice(kinds)(depth) for _ in range(self.rng.randint(2, 3))]
        hint = Union[tuple(member.hint for member in members)]  # noqa: UP007
        if self.rng.random() < 0.2 and hint not in [member.hint for member in members]:
            hint = Annotated[hint, Field(union_mode="left_to_right")]
        return Made(hint, lambda: self.rng.choice(members).write())

    def tagged(self, depth):
        # Each tag is also the name of a field, as in {"type": "text", "text": "..."}.
        members = [self.record(depth, tag=tag) for tag in NAMES[:2]]
        hint = members[0].hint | members[1].hint
        if self.rng.random() < 0.5:
            hint = Annotated[hint, Field(discriminator="kind")]
        return Made(hint, lambda: self.rng.choice(members).write())

    def empty(self, depth):
        return self.record(depth, size=0)

    def record(self, depth, size=None, tag=None):
        names = self.rng.sample(NAMES, self.rng.randint(1, 3) if size is None else size)
        fields = {name: self.anything(depth) for name in names}
        optional = {name for name in names if self.rng.random() < 0.4}
        if tag:
            fields["kind"] = Made(Literal[tag], lambda: tag)
        hints = {name: made.hint for name, made in fields.items()}

        def write():
            return {
                name: made.write() for name, made in fields.items() if name not in optional or self.rng.random() < 0.7
            }

        return Made(self.record_class(hints, optional), write)

    def record_class(self, hints, optional):
        name = f"Record{next(self.numbers)}"
        style = self.rng.choice(["model", "model", "dataclass", "dict"])
        if style == "dict":
            return TypedDict(name, {key: NotRequired[hint] if key in optional else hint for key, hint in hints.items()})
        if style == "dataclass":
            fields = [(key, hint, None) if key in optional else (key, hint) for key, hint in hints.items()]
            return dataclasses.make_dataclass(name, fields, kw_only=True)
        config = ConfigDict(extra=self.rng.choice(["ignore"] * 4 + ["allow", "forbid"]))
        fields = {key: (hint, None if key in optional else ...) for key, hint in hints.items()}
        return create_model(name, __config__=config, **fields)

    def damaged(self, data):
        """A copy of `data` with one thing wrong."""
        root = [copy.deepcopy(data)]
        holder, key = self.rng.choice(list(_slots(root)))
        value = holder[key]
        number = next(self.numbers)
        damage = self.rng.choice(["retype", "overflow", "add", "add", "rename", "remove", "wrap"])
        if damage == "overflow":
            holder[key] = f"{number}e400"
        elif damage == "add" and isinstance(value, dict):
            value.setdefault(self.rng.choice([*NAMES, "remark"]), f"text{number}")
        elif damage == "rename" and isinstance(holder, dict):
            holder["renamed"] = holder.pop(key)
        elif damage == "remove" and holder is not root:
            del holder[key]
        elif damage == "wrap":
            holder[key] = self.rng.choice([{"result": value}, [value]])
        else:
            holder[key] = f"${number}"
        return root[0]


def _slots(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], (dict, list)):
            yield from _slots(holder[key])


def scalars(value, keys=()):
    """Each number and string in data or in a validated value, with the keys that lead to it."""
    if isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from scalars(item, (*keys, key))
    elif isinstance(value, (list, tuple, Iterator)):
        for item in value:
            yield from scalars(item, keys)
    elif value is not None:
        yield value, keys
