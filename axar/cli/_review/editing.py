"""The changes that a person can make to one row. Each gives the row's new correction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from axar._output.paths import DataPath, outermost_list, with_value
from axar.cli._results import span_record
from axar.cli._review.corrections import Correction
from axar.cli._review.entries import Refused, typed_value
from axar.cli._review.evidence import found_in
from axar.cli._review.job import Job
from axar.cli._review.overlay import Reviewed, lay_over
from axar.cli._review.trees import BLANK, children_of, found_at, is_within, names_in, places_in
from axar.extraction._cited import dotted
from axar.extraction._matching.characters import TextRange

_GONE = "That is no longer a part of this document. Reload the page."


class Editor:
    """Make changes, and then take `correction`.

    Each change raises `Refused` if the value does not fit its field. What concerns several fields, such as a sum, is
    only named as a problem, since to mend it may take two changes.
    """

    def __init__(self, job: Job, position: int) -> None:
        self._job = job
        self._position = position
        self._answers = job.answers
        self._entry = job.file.entry(position)
        line = job.correction(position, self._entry)
        self._now = lay_over(self._entry.result, line, self._answers)
        line = line or Correction(None, {}, random=False)
        self._line = replace(line, id=self._entry.result.id, sha256=self._entry.digest, checked=list(self._now.checked))

    def accept(self, path: DataPath) -> None:
        value = found_at(self._now.shown, path)
        if value is BLANK:
            self.set(path, None)
        elif children_of(value):
            self._change(path, self._now.draft, checked=[dotted(path)])
        elif self._entry.result.error:
            self.set(path, value)  # It was never validated.
        else:
            self._change(path, with_value(self._now.draft, path, value), checked=[dotted(path)])

    def accept_all(self) -> None:
        if self._now.problems or self._now.draft is BLANK or (self._entry.result.error and not self._now.draft):
            raise Refused("Some values are missing or do not fit. Correct those first.")
        whole = self._answers.entered(self._now.shown)
        if self._entry.result.error:
            valid, problems = self._answers.judge(whole)
            if problems:
                name, problem = next(iter(problems.items()))
                raise Refused(f"{dotted(name)}: {problem}")
            whole = self._answers.entered(valid)
        self._change((), whole, checked=names_in(whole))
        self._line = replace(self._line, output=whole, earlier={})

    def type_in(self, path: DataPath, text: str, *, is_exact: bool = False, place: TextRange | None = None) -> None:
        field = self._answers.expected_at(self._now.draft, path)
        self.set(path, typed_value(text, field, is_exact=is_exact), place)

    def set(self, path: DataPath, value: Any, place: TextRange | None = None) -> None:
        self._check_exists(path)
        draft = self._normalised(with_value(self._now.draft, path, value), path)
        value = found_at(draft, path)
        sources = {name: record for name, record in self._line.sources.items() if not is_within(name, path)}
        if value != found_at(self._now.shown, path):
            self._line = replace(self._line, sources=sources | self._evidence(draft, path, place))
        self._change(path, draft, checked=names_in(value, path), must_fit=True)

    def add(self, path: DataPath) -> None:
        """An empty object at `path`: a new item of a list, which moves the later ones on, or in place of `None`."""
        self._check_exists(path)
        if not (path and isinstance(path[-1], int)):
            self._change(path, with_value(self._now.draft, path, {}))
            return
        items = [item for _, item in children_of(found_at(self._now.draft, path[:-1]))]
        items.insert(path[-1], {})
        self._renumber(path, 1)
        self._change(path, with_value(self._now.draft, path[:-1], items))

    def remove(self, path: DataPath) -> None:
        if not (path and isinstance(path[-1], int)):
            self.set(path, None)
            return
        if found_at(self._now.draft, path) is BLANK:
            raise Refused(_GONE)
        items = [item for index, item in children_of(found_at(self._now.draft, path[:-1])) if index != path[-1]]
        self._renumber(path, -1)
        self._change(path, with_value(self._now.draft, path[:-1], items), checked=[] if items else [dotted(path[:-1])])

    def correction(self, *, is_drawn: bool = False) -> Correction:
        """`is_drawn` says that the row is being checked because it was drawn at random."""
        now = self._laid_over(self._line)
        open_names = [*now.doubtful, *now.problems]
        fields = self._line.output if self._is_partial(self._line.output) else None
        if fields is None:
            unsettled = [dotted(())] if open_names else []
        else:
            unsettled = [field for field in fields if any(is_within(name, (field,)) for name in open_names)]
        line = replace(self._line, checked=now.result.checked, unsettled=unsettled)
        if is_drawn and not open_names and not any(unchecked(now, self._job)):
            return replace(line, random=True, learned=self._job.about.learned)
        return line

    def _change(self, path: DataPath, draft: Any, checked: Sequence[str] = (), *, must_fit: bool = False) -> None:
        """Make `draft`, which differs at `path`, the answer. With `must_fit`, a problem at `path` refuses that."""
        output = draft
        sets_whole_answer = must_fit and not path
        if self._is_partial(draft) and not sets_whole_answer:
            # The line has only the top-level fields that have been touched.
            before = self._line.output if isinstance(self._line.output, dict) else {}
            output = before | {field: draft[field] for field in path[:1]}
        earlier = {name: value for name, value in self._line.earlier.items() if not self._settles(name, checked)}
        line = replace(self._line, output=output, checked=[*self._now.checked, *checked], earlier=earlier)
        after = self._laid_over(line)
        if must_fit:
            for name, problem in after.problems.items():
                if is_within(name, path):
                    raise Refused(problem if name == dotted(path) else f"{name}: {problem}")
        self._line = line
        self._now = after

    def _settles(self, earlier: str, checked: Sequence[str]) -> bool:
        """An earlier value whose place is gone is shown on the list or object around it, and is settled there."""
        if earlier in checked:
            return True
        has_place = earlier in names_in(self._now.shown)
        return not has_place and any(name == dotted(()) or earlier.startswith(f"{name}.") for name in checked)

    def _is_partial(self, tree: Any) -> bool:
        return self._answers.is_record and isinstance(tree, dict)

    def _laid_over(self, line: Correction) -> Reviewed:
        return lay_over(self._entry.result, line, self._answers)

    def _check_exists(self, path: DataPath) -> None:
        if not path:
            return
        self._check_exists(path[:-1])
        parent = found_at(self._now.draft, path[:-1])
        step = path[-1]
        expected = self._answers.expected_at(self._now.draft, path[:-1])
        if isinstance(step, int):
            exists = "array" in expected.kinds and 0 <= step <= len(children_of(parent))
        else:
            exists = step in self._answers.entered({step: None}, expected) and "object" in expected.kinds
        if not exists:
            raise Refused(_GONE)

    def _normalised(self, draft: Any, path: DataPath) -> Any:
        """With the value at `path` as the type writes it, unless a validator has also moved its neighbours."""
        valid = self._answers.entered(self._answers.judge(draft).value)
        value = found_at(valid, path)
        if value is BLANK:
            return draft
        normalised = with_value(draft, path, value)
        around = outermost_list(path)
        completed = self._answers.completed(found_at(normalised, around), found_at(valid, around))
        return normalised if completed == found_at(valid, around) else draft

    def _evidence(self, draft: Any, path: DataPath, place: TextRange | None) -> dict[str, Any]:
        document = self._job.file.document(self._position).document
        if place and 0 <= place[0] < place[1] <= len(document):
            spans = {dotted(path): document.span(*place)}
        else:
            spans = found_in(document, draft, self._answers, [path])
        # With the value, so that one that is later changed in an editor does not keep the old one's evidence.
        values = {dotted(inner): value for inner, value in places_in(found_at(draft, path), path)}
        records = {name: span_record(span) or {} for name, span in spans.items() if name in values}
        return {name: {**record, "value": values[name]} for name, record in records.items()}

    def _renumber(self, item: DataPath, step: int) -> None:
        """Move what is noted about the items from `item` on, before one is put in or taken out there."""
        list_path = item[:-1]
        depth = len(list_path)
        new_names = {}
        for path, _ in places_in(self._now.shown):
            if step < 0 and path[: depth + 1] == item:
                continue  # It is taken out.
            new_path = path
            is_in_the_list = len(path) > depth and path[:depth] == list_path
            if is_in_the_list and int(path[depth]) >= int(item[depth]):
                new_path = (*list_path, int(path[depth]) + step, *path[depth + 1 :])
            new_names[dotted(path)] = dotted(new_path)
        self._now.checked = {new_names[name] for name in self._now.checked if name in new_names}
        sources = {new_names[name]: record for name, record in self._line.sources.items() if name in new_names}
        self._line = replace(self._line, sources=sources)


def unchecked(reviewed: Reviewed, job: Job) -> Iterator[str]:
    """The values that nobody has looked at."""
    for path, value in places_in(job.answers.entered(reviewed.shown)):
        if not children_of(value) and dotted(path) not in reviewed.checked:
            yield dotted(path)
