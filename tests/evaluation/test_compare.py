import random
from itertools import permutations

import pytest

from axar.evaluation._compare import InOrder, Verdict, accepted_among, compare, values_in
from axar.extraction._cited import dotted


def marks(expected, got):
    return {(".".join(map(str, v.path)), v.right, v.is_missing) for v in compare(expected, got)}


def test_only_what_the_label_gives_is_compared():
    assert compare({"a": {"b": 1}}, {"a": {"b": 1, "c": 2}, "d": 3}) == [Verdict(("a", "b"), "a.b", 1, 1, True)]


def test_a_bare_answer_is_called_value():
    assert compare("yes", "No") == [Verdict((), "value", "yes", "No", False)]


def test_items_are_aligned_in_any_order_and_named_by_their_place_in_the_answer():
    expected = {"lines": [{"name": "tea", "price": 2}, {"name": "bun", "price": 3}]}
    got = {"lines": [{"name": "bun", "price": 4}, {"name": "tea", "price": 2}]}
    [wrong] = [verdict for verdict in compare(expected, got) if not verdict.right]
    assert wrong == Verdict(("lines", 0, "price"), "lines.*.price", 3, 4, False)


def test_a_missing_and_a_surplus_item_weigh_the_same():
    tea, bun = {"name": "tea"}, {"name": "bun"}
    assert marks([bun, tea], [tea | {"price": 2}]) == {("0.name", True, False), ("0.name", False, True)}
    assert marks([tea], [bun | {"price": 3}, tea]) == {("0.name", False, False), ("1.name", True, False)}


def test_a_repeated_item_is_surplus():
    assert marks(["a"], ["a", "a"]) == {("0", True, False), ("1", False, False)}


def test_nothing_against_nothing_is_one_right_value():
    assert marks({"a": [], "b": None, "c": None}, {"a": [], "b": None, "c": []}) == {(n, True, False) for n in "abc"}


def test_an_object_against_none_is_wrong_in_each_value():
    place = {"a": {"city": "Oslo", "zip": "1"}}
    assert marks(place, {"a": None}) == {("a.city", False, True), ("a.zip", False, True)}
    assert marks({"a": None}, place) == {("a.city", False, False), ("a.zip", False, False)}


def test_a_value_against_an_object_is_wrong():
    assert marks("text", {"a": 1}) == {("", False, False)}


def test_the_places_of_a_tuple_are_kept():
    assert marks(InOrder([1, 2]), [2, 1]) == {("0", False, False), ("1", False, False)}


def test_short_lists_get_the_best_alignment():
    rng = random.Random(0)

    def items(count):
        return [{name: rng.randrange(3) for name in "abcd"} for _ in range(count)]

    for _ in range(150):
        few, many = items(rng.randint(1, 4)), items(rng.randint(4, 5))
        best = max(
            sum(len(left.items() & right.items()) for left, right in zip(few, order, strict=False))
            for order in permutations(many)
        )
        assert sum(verdict.right for verdict in compare(few, many)) == best
        assert sum(verdict.right for verdict in compare(many, few)) == best


def test_a_long_list_with_a_wrong_value_in_every_item_is_aligned():
    expected = [{"id": n, "kind": n % 3, "price": n % 50, "note": "x"} for n in range(2000)]
    got = [item | {"note": "y"} for item in expected]
    random.Random(0).shuffle(got)
    assert {verdict.field for verdict in compare(expected, got) if not verdict.right} == {"*.note"}


@pytest.mark.parametrize(
    ("label", "answer", "doubtful", "accepted"),
    [
        ({"lines": [1, 2]}, {"lines": [1]}, "lines", ["lines.0"]),
        ({"place": {"city": "Oslo"}}, {"place": None}, "place", []),
        ({"city": "Oslo"}, None, "value", []),
        ({"value": 5, "lines": [1]}, {"value": 5, "lines": []}, "value", ["lines.0"]),
    ],
)
def test_what_is_missing_counts_as_accepted_unless_what_should_hold_it_is_doubted(label, answer, doubtful, accepted):
    judged = [dotted(path) for path, _ in values_in(answer)]
    verdicts = accepted_among(compare(label, answer), answer, [doubtful], judged)
    assert [dotted(verdict.path) for verdict in verdicts] == accepted
