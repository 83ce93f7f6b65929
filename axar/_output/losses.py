"""Finding what a valid value leaves out of a reply.

Pydantic ignores undeclared keys, and gives a union to any member that validates, even one that ignores every key.
So the reply is also given to a validator that ignores nothing. Its errors say, for each member of each union, which
keys that member would drop and what else it finds wrong.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import ValidationError

from axar._output.paths import DataPath, is_in_list, path_text, value_at
from axar._output.prepare import no_such_field
from axar._output.pydantic_schemas import MEMBER_LABEL, TAGGED_LABEL
from axar._output.validators import Fault, Invalid
from axar.errors import Retry

_UNDECLARED = ("extra_forbidden", "unexpected_keyword_argument")
# In place of pydantic's kind, for a value that a part of an answer lacks and another part may have.
_MAY_COME_LATER = "may_come_later"
_WRONG_TAG = ("literal_error", "enum")
# These are about a container as a whole, whose parts were or could be read.
_ABOUT_THE_WHOLE = ("too_short", "too_long", "value_error", "assertion_error", "union_tag_not_found")


class Problem(NamedTuple):
    """One error of pydantic's. `kind` is its type, and `given` the data that it is about."""

    path: DataPath
    kind: str
    message: str
    given: Any

    @property
    def is_about_whole(self) -> bool:
        if self.kind.startswith("missing"):
            return True
        return self.kind in _ABOUT_THE_WHOLE and isinstance(self.given, (dict, list))

    @property
    def is_about_absence(self) -> bool:
        return self.is_about_whole or self.given is None


@dataclass
class Reading:
    """The data as one type, with one member chosen in each of its unions.

    Attributes:
        dropped: The data under each key that the type ignores.
        problems: What is invalid.
        objection: Why the reply must not be read like this, though it is valid.
    """

    dropped: dict[DataPath, Any] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    objection: Retry | None = None

    def drops(self, path: DataPath) -> bool:
        return any(path[:length] in self.dropped for length in range(1, len(path) + 1))

    def dropped_count(self) -> int:
        return sum(data is not None for data in self.dropped.values())

    def lost(self) -> set[DataPath]:
        """The paths of the dropped values. A dropped null does not count."""
        return {leaf for path, data in self.dropped.items() for leaf in _leaves(data, path)}


def best_reading(error: ValidationError, data: Any, *, partial: bool = False) -> Reading:
    """The reading of `data` that loses least, from the errors of a `forbidding_validator`.

    With `partial`, the data is a part of an answer, and may lack anything outside the items of a list.
    """
    problems = []
    for details in error.errors(include_url=False, include_context=False):
        problem = Problem(_without_tags(details["loc"]), details["type"], details["msg"], details["input"])
        if partial and problem.is_about_absence and not is_in_list(problem.path):
            problem = problem._replace(kind=_MAY_COME_LATER)
        problems.append(problem)
    return _read(problems, (), data)


def warnings_for(paths: Iterable[DataPath], what: str) -> list[str]:
    """One warning for each path, in which all the items of a list count as one."""
    groups: dict[DataPath, list[DataPath]] = defaultdict(list)
    for path in paths:
        groups[tuple(0 if isinstance(step, int) else step for step in path)].append(path)
    warnings = []
    for first, *others in groups.values():
        more = f", and {len(others):,} more like it" if others else ""
        warnings.append(f"left out the {what} {path_text(first)}{more}")
    return warnings


def without_paths(data: Any, paths: Iterable[DataPath]) -> Any:
    """A copy of `data` without the keys at these paths."""
    inner: dict[str | int, list[DataPath]] = defaultdict(list)
    for path in paths:
        inner[path[0]].append(path[1:])
    if inner and isinstance(data, list):
        return [without_paths(item, inner[index]) for index, item in enumerate(data)]
    if inner and isinstance(data, dict):
        return {key: without_paths(item, inner[key]) for key, item in data.items() if () not in inner[key]}
    return data


def _read(problems: list[Problem], base: DataPath, data: Any) -> Reading:
    """The reading of the place `base`, from problems whose paths start there and still hold members' labels."""
    reading = Reading()
    unions: dict[DataPath, dict[str | int, list[Problem]]] = defaultdict(lambda: defaultdict(list))
    for problem in problems:
        path = problem.path
        at = _first_label_in(path)
        if at is not None:
            place, label, within = base + path[:at], path[at], path[at + 1 :]
            unions[place][label].append(problem._replace(path=within))
        elif problem.kind in _UNDECLARED:
            reading.dropped[base + path] = problem.given
        elif problem.kind != _MAY_COME_LATER:
            reading.problems.append(problem._replace(path=base + path))
    for place, by_member in unions.items():
        members = [_read(member, place, data) for member in by_member.values()]
        chosen = _choose(members, place, value_at(data, place))
        reading.dropped |= chosen.dropped
        reading.problems += chosen.problems
        reading.objection = reading.objection or chosen.objection
    return reading


def _first_label_in(path: DataPath) -> int | None:
    """The index of the step that names a member of the outermost union on `path`."""
    return next((at for at, step in enumerate(path) if str(step).startswith(MEMBER_LABEL)), None)


def _choose(members: list[Reading], place: DataPath, data: Any) -> Reading:
    """The member of a union that keeps the most, with an objection if the model seems to have meant another."""
    valid = [member for member in members if not member.problems]
    if not valid:
        return min(members, key=lambda member: len(_unread(member, Reading())))
    chosen = _least_lossy(valid)
    lost = chosen.lost()
    if not lost or chosen.objection:
        return chosen
    rivals = [member for member in members if member.problems and _is_rival(member, chosen, lost)]
    if rivals:
        closest = min(rivals, key=lambda rival: len(rival.lost()))
        chosen.objection = explained(closest.problems)
    elif isinstance(data, dict) and all((*place, key) in chosen.dropped for key in data):
        chosen.objection = no_such_field(next(iter(chosen.dropped)))
    elif wrapper := _wrapper_of_missing(members, chosen):
        chosen.objection = no_such_field(wrapper)
    return chosen


def _wrapper_of_missing(members: list[Reading], chosen: Reading) -> DataPath | None:
    """A dropped key that holds what another member lacks, as in `{"flight": {"number": ...}, "reason": ...}`."""
    missing = {problem.path for member in members for problem in member.problems if problem.kind == "missing"}
    for path, data in chosen.dropped.items():
        if isinstance(data, dict) and any((*path[:-1], key) in missing for key in data):
            return path
    return None


def _least_lossy(valid: list[Reading]) -> Reading:
    """Of the members that no other plainly improves on, the first that drops the fewest keys, as in pydantic."""
    losses = [member.lost() for member in valid]
    best = [member for member, lost in zip(valid, losses, strict=True) if not any(other < lost for other in losses)]
    return min(best, key=lambda member: (member.objection is not None, member.dropped_count()))


def explained(problems: Iterable[Problem]) -> Retry:
    return Invalid.of([Fault(problem.path, problem.message) for problem in problems])


def _is_rival(member: Reading, chosen: Reading, lost: set[DataPath]) -> bool:
    """Whether the invalid `member` has a place for as much of the data as the `chosen` one, which loses `lost`."""
    elsewhere = [problem for problem in member.problems if not chosen.drops(problem.path)]
    if any(problem.kind in _WRONG_TAG for problem in elsewhere):
        return False
    unread = _unread(member, chosen)
    if len(unread) == len(lost):
        return unread != lost and not elsewhere
    return len(unread) < len(lost)


def _unread(member: Reading, chosen: Reading) -> set[DataPath]:
    """The values that `member` drops or refuses. One that `chosen` drops and `member` declares is not among them."""
    unread = member.lost()
    for problem in member.problems:
        if not problem.is_about_whole and not chosen.drops(problem.path):
            unread.update(_leaves(problem.given, problem.path))
    return unread


def _leaves(data: Any, path: DataPath) -> Iterator[DataPath]:
    if data and isinstance(data, (dict, list)):
        children = data.items() if isinstance(data, dict) else enumerate(data)
        for key, child in children:
            yield from _leaves(child, (*path, key))
    elif data is not None:
        yield path


def _without_tags(location: DataPath) -> DataPath:
    """A location without the steps of discriminated unions, which are a tag and then `TAGGED_LABEL`."""
    steps: list[str | int] = []
    for step in location:
        if step == TAGGED_LABEL:
            steps.pop()
        else:
            steps.append(step)
    return tuple(steps)
