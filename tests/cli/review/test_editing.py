import json
import random
from pathlib import Path

import pytest

from axar.cli._review.desk import Outdated
from axar.cli._review.entries import Refused
from axar.results import Box
from tests.support import pdfs

TEXT = "Acme Ltd\nDate 03/04/2025 Due 31/05/2025\nTea 1,50\nCake 2,00\nJam 6,00\nTotal: EUR1.209,50"
LINES = [{"item": "Tea", "price": "1.50"}, {"item": "Cake", "price": "7.77"}, {"item": "Jam", "price": "8.88"}]


@pytest.fixture
def tab(run, open_tab):
    run({"a.txt": (TEXT, {"shop": "Acme Ltd", "total": "1209.60", "lines": LINES})})
    return open_tab()


def test_accepting_clears_one_doubt_and_labels_one_field(tab, labels):
    tab.change("accept", "total")
    assert list(tab.result().doubtful) == ["lines.1.price", "lines.2.price"]
    assert tab.result().warnings == ["Kept, but not found in the source: lines.1.price, lines.2.price"]
    (label,) = labels()
    assert (label["id"], label["output"], label["random"]) == ("docs/a.txt", {"total": "1209.60"}, False)


def test_a_correction_has_its_evidence_and_derived_fields_follow(tab):
    tab.type("1.209,50", "total")
    result = tab.result()
    assert (result.output["total"], result.output["double"]) == ("1209.50", "2419.00")
    assert (result.sources["total"].text, result.checked) == ("1.209,50", ["total"])
    assert tab.texts("card", "//s") == ["1209.60"]


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        (["total"], "12abc", "valid decimal"),
        (["total"], "-1", "greater than or equal to 0"),
        (["total"], "", "Decimal"),
        (["day"], "2025-02-30", "date"),
        (["currency"], "GBP", "'EUR' or 'USD'"),
        (["lines", 0, "price"], "0", "greater than 0"),
        (["lines"], "[{", "not JSON"),
        (["lines", 9, "price"], "1", "no longer"),
        (["unknown"], "1", "no longer"),
        (["double"], "1", "no longer"),
    ],
)
def test_the_type_refuses_at_once_and_nothing_is_saved(tab, path, text, words):
    with pytest.raises(Refused, match=words):
        tab.type(text, *path)
    assert not Path("out.labels.jsonl").exists()


@pytest.mark.parametrize(
    ("field", "text", "choices"),
    [("total", "1.234", {"1.234", "1234"}), ("day", "3/4/2025", {"2025-03-04", "2025-04-03"})],
)
def test_what_has_two_meanings_is_asked_about(tab, field, text, choices):
    with pytest.raises(Refused) as refusal:
        tab.type(text, field)
    assert set(refusal.value.choices) == choices
    for choice in choices:
        tab.type(choice, field, is_exact=True)
        assert tab.result().output[field] == choice


def test_a_validator_has_the_last_word(tab):
    tab.type("URGENT", "tags", 0)
    tab.type("usd", "currency")
    assert (tab.result().output["tags"], tab.result().output["currency"]) == (["urgent"], "USD")


def test_a_rule_over_several_fields_may_be_broken_on_the_way(run, open_tab):
    answer = {"shop": "Acme", "total": "7.77", "tags": ["summed"], "lines": [{"item": "Tea", "price": "7.77"}]}
    run({"a.txt": (TEXT, answer)})
    tab = open_tab()
    tab.type("1.50", "total")
    assert tab.result().error == "The corrections are not finished. The lines do not add up to the total."
    assert "answer The lines do not add up to the total." in tab.reasons()
    with pytest.raises(Refused, match="do not fit"):
        tab.change("accept_all")
    tab.type("1.50", "lines", 0, "price")
    assert tab.result().status == "ok"


def test_doubts_evidence_and_ticks_move_with_their_items(tab, labels):
    tab.type("2.00", "lines", 1, "price")
    tab.change("remove", "lines", 0)
    result = tab.result()
    assert (result.checked, list(result.doubtful)) == (["lines.0.price"], ["total", "lines.1.price"])
    assert [result.sources[f"lines.0.{name}"].text for name in ("item", "price")] == ["Cake", "2,00"]
    assert labels()[0]["unsettled"] == ["lines"]

    tab.change("add", "lines", 0)
    assert "lines.0.item needs a value" in tab.result().error
    tab.type("Milk", "lines", 0, "item")
    tab.type("4", "lines", 0, "price")
    tab.type("6.00", "lines", 2, "price")
    result = tab.result()
    assert [list(line.values()) for line in result.output["lines"]] == [
        ["Milk", "4"],
        ["Cake", "2.00"],
        ["Jam", "6.00"],
    ]
    assert (result.error, list(result.doubtful)) == (None, ["total"])
    assert "unsettled" not in labels()[0]


def test_a_failed_row_starts_from_the_refused_answer(run, open_tab):
    run({"a.txt": (TEXT, {"shop": "Acme Ltd", "total": "n/a"})})
    tab = open_tab()
    assert tab.reasons()[1:] == [
        "total It should be a valid decimal.",
        "shop It was a part of the answer that failed, and nobody has checked it.",
    ]
    with pytest.raises(Refused):
        tab.change("accept", "total")
    tab.type("1209.50", "total")
    assert (tab.result().status, tab.result().output) == ("error", {"total": "1209.50"})
    tab.change("accept", "shop")
    assert (tab.result().status, tab.result().output["currency"]) == ("ok", "EUR")


def test_a_file_that_cannot_be_read_can_be_filled_in(run, open_tab, write):
    write("docs/b.txt", "")
    run({})
    tab = open_tab()
    tab.look(view="error")
    with pytest.raises(Refused, match="missing"):
        tab.change("accept_all")
    tab.type("Bakery", "shop")
    tab.type("3", "total")
    assert (tab.result().error, tab.result().output["double"]) == (None, "6")


def test_any_run_of_changes_can_be_undone_step_by_step(tab):
    chance = random.Random(0)
    history = []
    for _ in range(40):
        count = len(tab.result().output["lines"])
        at = chance.randrange(count + 1)
        before = (tab.seen["version"], tab.result())
        action = chance.choice(["add"] + ["remove", "item", "price", "accept"] * (at < count))
        try:
            if action in ("add", "remove"):
                tab.change(action, "lines", at)
            elif action == "accept":
                tab.change("accept", "lines", at, "price")
            else:
                tab.type(str(chance.randint(1, 9)), "lines", at, action)
        except Refused:
            continue
        history.append(before)
    assert len(history) > 25
    for version, result in reversed(history):
        tab.change("restore", to=version)
        assert (tab.seen["version"], tab.result()) == (version, result)
    assert Path("out.labels.jsonl").read_text() == ""
    with pytest.raises(Refused, match="cannot be undone"):
        tab.change("restore", to="unknown")


def test_two_tabs_lose_nothing(run, open_tab, labels):
    run({f"{name}.txt": (f"{name} 1.00", {"shop": name, "total": "2"}) for name in "AB"})
    first, second, third = open_tab(), open_tab(), open_tab()
    third.look(stop=(1, False))
    first.type("3", "total")
    third.type("4", "total")
    with pytest.raises(Outdated):
        second.type("5", "total")
    assert [label["output"] for label in labels()] == [{"total": "3"}, {"total": "4"}]
    second.look()
    second.change("reset")
    assert [label["id"] for label in labels()] == ["docs/B.txt"]


@pytest.mark.parametrize(
    ("field", "selection", "expected"),
    [
        ("total", "EUR1.209,50", ["1209.50"]),
        ("total", "Cake 2,00\nJam 6,00", ["2.00", "6.00"]),
        ("day", "03/04", ["2025-04-03"]),
        ("shop", "Ltd\nDate", ["Ltd Date"]),
        ("shop", "Ltd", ["Acme Ltd", "Ltd"]),
        ("shop", "not there", []),
    ],
)
def test_a_selection_is_read_as_its_document_writes(tab, field, selection, expected):
    assert [pick["text"] for pick in tab.picks(field, selection=selection, near=3)] == expected


def test_a_click_and_a_drag_on_a_page(run, open_tab, write):
    write("docs/Acme.pdf", pdfs.one_page(pdfs.text(72, 700, "Acme Tools Ltd") + pdfs.text(72, 689, "Total $1,200.00")))
    run({"Acme.pdf": (None, {"shop": "Acme Tools", "total": "1200"})})
    tab = open_tab()
    (shop,), (total,) = (tab.result().sources[name].boxes for name in ("shop", "total"))
    x, y = (total.left + total.right) / 2, (total.top + total.bottom) / 2
    (pick,) = tab.picks("total", area=Box(1, x, y, x, y))
    assert (pick["text"], *pick["boxes"]) == ("1200.00", pytest.approx(total, abs=0.001))
    # The drag touches the line below.
    assert tab.picks("shop", area=Box(1, 0, shop.top, 1, total.top + 0.002))[0]["text"] == "Acme Tools Ltd"
    assert tab.picks("shop", area=Box(1, 0.9, 0.9, 1, 1)) == []
    tab.type("12", "total", place=pick["place"])
    assert tab.result().sources["total"].boxes == pick["boxes"]


TYPES = """
from datetime import date
from typing import Literal
from pydantic import BaseModel, ConfigDict, Field, field_serializer

class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int

class Dog(BaseModel):
    kind: Literal["dog"]
    barks: bool

class Owner(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")
    full_name: str = Field(alias="fullName")
    born: date
    pet: Cat | None

    @field_serializer("born")
    def in_words(self, born):
        return born.strftime("%d %B %Y")

Pet = Cat | Dog
Cats = list[Cat]
Counts = dict[str, int]
Number = float
"""
CAT = {"kind": "cat", "lives": 9}
OWNER = {"fullName": "Ada", "born": "1990-01-02", "pet": None}
WRITTEN = {"full_name": "Ada", "born": "02 January 1990", "pet": None}
SCHEMA = {"type": "object", "properties": {"n": {"type": "number", "minimum": 0}, "s": {"type": "string"}}}


@pytest.mark.parametrize(
    ("name", "answer", "path", "text", "expected"),
    [
        ("Owner", OWNER, ["full_name"], " Bo ", WRITTEN | {"full_name": "Bo"}),
        ("Owner", OWNER, ["pet"], json.dumps(CAT), WRITTEN | {"pet": CAT}),
        ("Pet", CAT, ["lives"], "7", CAT | {"lives": 7}),
        ("Pet", CAT, [], '{"kind": "dog", "barks": true}', {"kind": "dog", "barks": True}),
        ("Cats", [CAT, CAT], [1, "lives"], "7", [CAT, CAT | {"lives": 7}]),
        ("Counts", {"a": 1, "b": 2}, [], '{"b": 3}', {"b": 3}),
        ("Number", 1.5, [], "2,5", 2.5),
        (None, {"n": 1, "s": "x"}, ["n"], "2.5", {"n": 2.5, "s": "x"}),
    ],
)
def test_any_type_can_be_corrected(run, open_tab, write, axar, name, answer, path, text, expected):
    write("kinds.py", TYPES)
    schema = f"kinds.py:{name}" if name else write("schema.json", json.dumps(SCHEMA))
    run({"a.txt": ("Text", answer)}, schema=schema, output="out.jsonl", uncited="error")
    tab = open_tab("out.jsonl")
    tab.type(text, *path)
    tab.publish()
    written = json.loads(Path("out.jsonl").read_text())
    assert (written["error"], written["output"]) == (None, expected)
    assert axar("eval", schema, "out.labels.jsonl").exit_code == 0


def test_a_correction_in_a_long_list_is_found_in_its_own_row(run, open_tab):
    text = "Acme Total 1\n" + "".join(f"Item{number} 2.50\n" for number in range(100))
    lines = [{"item": f"Item{number}", "price": "2.60" if number == 70 else "2.50"} for number in range(100)]
    run({"a.txt": (text, {"shop": "Acme", "total": "1", "lines": lines})})
    tab = open_tab()
    tab.type("2.50", "lines", 70, "price")
    assert tab.result().sources["lines.70.price"].start == text.index("Item70 ") + len("Item70 ")


def test_an_object_that_changes_its_kind_loses_the_old_kinds_fields(run, write, open_tab):
    source = """
from typing import Literal
from pydantic import BaseModel
from axar import Cited
class Card(BaseModel):
    kind: Literal["card"]
    number: Cited[str]
class Cash(BaseModel):
    kind: Literal["cash"]
class Sale(BaseModel):
    paid: Card | Cash
"""
    write("sale.py", source)
    run({"a.txt": ("Acme 42", {"paid": {"kind": "card", "number": "42"}})}, schema="sale.py:Sale")
    tab = open_tab()
    tab.type("cash", "paid", "kind")
    assert tab.result().output == {"paid": {"kind": "cash"}}
    tab.type("card", "paid", "kind")
    tab.type("43", "paid", "number")
    assert (tab.result().error, tab.result().output) == (None, {"paid": {"kind": "card", "number": "43"}})


def test_a_value_that_is_changed_in_an_editor_loses_the_old_evidence(tab):
    tab.type("1209.50", "total")
    file = Path("out.labels.jsonl")
    file.write_text(file.read_text().replace('"total": "1209.50"', '"total": "5"'))
    tab.look()
    assert (tab.result().output["total"], "total" in tab.result().sources) == ("5", False)
