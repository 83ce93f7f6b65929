"""The question for the failed parts of a long answer, and the whole answer that its reply makes."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from axar._output.paths import DataPath, path_text, value_at
from axar._output.validators import Fault
from axar.extraction._reasks.items import as_json, fingerprint, pair_up

# In characters. To save less than this, it is not worth asking for anything but the whole answer.
_LEAST_SAVING = 1000
_LONGEST_PROBLEM = 300


class NotUnderstood(Exception):
    """A reply that is neither the whole answer nor the parts that were asked for."""


class Patch:
    """A rejected answer, and the parts of it that are asked for again.

    The model keeps to the answer's schema, and only leaves out the list items that were accepted. So the provider's
    prompt cache still serves, and a reply with the whole answer is valid too.

    Args:
        faults: With paths that lead through `data`, except perhaps for a last key that is missing.
    """

    def __init__(self, data: Any, faults: Iterable[Fault]) -> None:
        self._data = data
        self._lists = dict(_outermost_lists(data))
        # The faults of each failed item, by the path of its list and its index. And those outside any list.
        self._failed_items: dict[DataPath, dict[int, list[Fault]]] = {path: defaultdict(list) for path in self._lists}
        self._other_faults: list[Fault] = []
        for fault in faults:
            depth = next((at for at, step in enumerate(fault.path) if isinstance(step, int)), None)
            if depth is None:
                self._other_faults.append(fault)
            else:
                self._failed_items[fault.path[:depth]][int(fault.path[depth])].append(fault)

    def is_worth_it(self) -> bool:
        # A fault in a list as a whole, such as a wrong sum, may lie in any of its items.
        for fault in self._other_faults:
            if any(path[: len(fault.path)] == fault.path for path in self._lists):
                return False
        saving = 0
        for path, items in self._lists.items():
            failed = self._failed_items[path]
            saving += sum(len(as_json(item)) for index, item in enumerate(items) if index not in failed)
        return saving >= max(_LEAST_SAVING, len(as_json(self._data)) / 2)

    def failed_parts(self) -> Any:
        """The answer without the items that were accepted, which the model need not read again."""
        lists = {}
        for path, items in self._lists.items():
            lists[path] = [items[index] for index in sorted(self._failed_items[path])]
        return _with_lists(copy.deepcopy(self._data), lists)

    def question(self) -> str:
        lines = ["Most of your answer was accepted and kept, and is not shown above. These parts were not accepted:"]
        lines += [f"- {_described(fault)}" for fault in self._other_faults]
        wanted = []
        for path, items in self._lists.items():
            failed = self._failed_items[path]
            for index in sorted(failed):
                lines.append(f"- {'; '.join(map(_described, failed[index]))}. The item was {as_json(items[index])}")
            if failed:
                wanted.append(f"In {path_text(path)}, give only the {len(failed)} above, corrected and in that order.")
            else:
                wanted.append(f"Leave {path_text(path)} empty.")
        lines.append(f"Answer in the same form, without the items that were kept. {' '.join(wanted)}")
        return "\n".join(lines)

    def apply(self, given: Any) -> Any:
        """The whole answer, with the corrections in `given`.

        Raises:
            NotUnderstood: If it cannot be told which parts they are.
        """
        if type(given) is not type(self._data):
            raise NotUnderstood
        whole = copy.deepcopy(self._data)
        if isinstance(whole, dict):
            # The model may have used the chance to correct other fields too, but never loses one by leaving it out.
            _overlay(whole, given, self._lists.keys())
        for fault in self._other_faults:
            _copy_field(given, whole, fault.path)
        return _with_lists(whole, {path: self._whole_list(path, value_at(given, path)) for path in self._lists})

    def _whole_list(self, path: DataPath, given: Any) -> list[Any]:
        items = self._lists[path]
        failed = sorted(self._failed_items[path])
        if not isinstance(given, list):
            if failed:
                raise NotUnderstood
            return items
        if len(given) > len(failed) and len(given) >= len(items) - len(failed):
            return given  # The model has sent all of it again.
        if not failed:
            return items

        if len(given) > len(failed):
            kept = {fingerprint(item) for index, item in enumerate(items) if index not in self._failed_items[path]}
            given = [item for item in given if fingerprint(item) not in kept]
        if len(given) > len(failed):
            raise NotUnderstood
        pairs = pair_up([items[index] for index in failed], given)
        corrected = dict(enumerate(items))
        for rank, index in enumerate(failed):
            if rank in pairs:
                corrected[index] = given[pairs[rank]]
            else:
                del corrected[index]
        return list(corrected.values())


def _outermost_lists(data: Any, path: DataPath = ()) -> Iterator[tuple[DataPath, list[Any]]]:
    if isinstance(data, list):
        yield path, data
    elif isinstance(data, dict):
        for key, child in data.items():
            yield from _outermost_lists(child, (*path, key))


def _with_lists(data: Any, lists: dict[DataPath, list[Any]]) -> Any:
    """`data`, changed to have these lists."""
    if () in lists:
        return lists[()]
    for path, items in lists.items():
        value_at(data, path[:-1])[path[-1]] = items
    return data


def _overlay(data: dict[str, Any], given: dict[str, Any], lists: Iterable[DataPath]) -> None:
    """Give `data` the values of `given`, but for those that are empty or that hold one of `lists`."""
    for key, value in given.items():
        inner_lists = [path[1:] for path in lists if path[:1] == (key,)]
        if isinstance(value, dict) and isinstance(data.get(key), dict):
            _overlay(data[key], value, inner_lists)
        elif not inner_lists and value is not None and value != "":
            data[key] = value


def _copy_field(given: Any, whole: Any, path: DataPath) -> None:
    """Give a failed field the value that it has in `given`, even if that is none."""
    key = path[-1]
    target = value_at(whole, path[:-1])
    origin = value_at(given, path[:-1])
    if not isinstance(target, dict):
        return
    if isinstance(origin, dict) and key in origin:
        target[key] = origin[key]
    else:
        target.pop(key, None)


def _described(fault: Fault) -> str:
    return f"{path_text(fault.path)}: {fault.message[:_LONGEST_PROBLEM].rstrip('.')}"
