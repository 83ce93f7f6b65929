import pickle
from decimal import Decimal
from functools import partial

import pytest
from pydantic import BaseModel

from axar import Agent, Document, extractor, run_batch
from axar.errors import DefinitionError, InputError


class Line(BaseModel):
    item: str
    price: Decimal


class Order(BaseModel):
    lines: list[Line] | None


class Bill(BaseModel):
    name: str
    order: Order | None
    tags: list[str] = []


LINES = [{"item": "tea", "price": "1.10"}, {"item": "jam", "price": "2"}]
BILLS = {
    "two": {"name": "A", "order": {"lines": LINES}, "tags": ["x"]},
    "none": {"name": "B", "order": {"lines": []}},
    "no order": {"name": "C", "order": None},
}


@pytest.fixture
def bills(served):
    served.handler = lambda request: BILLS[request.body["messages"][-1]["content"]]
    return partial(run_batch, extractor(Bill))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_each_item_gets_a_record_and_usage_still_adds_up(bills, checkpoint, library):
    batch = bills([Document("two", "a.pdf"), "none", "no order", ValueError("lost")], checkpoint=checkpoint)
    records = batch.records(rows="order.lines")
    columns = ("index", "document", "name", "order.lines #", "order.lines.item", "order.lines.price", "error")
    assert [tuple(map(record.__getitem__, columns)) for record in records] == [
        (0, "a.pdf", "A", 1, "tea", Decimal("1.10"), ""),
        (0, "a.pdf", "A", 2, "jam", Decimal(2), ""),
        (1, "", "B", 0, None, None, ""),
        (2, "", "C", None, None, None, ""),
        (3, "", None, None, None, None, "ValueError: lost"),
    ]
    assert len({tuple(record) for record in records}) == 1
    assert pytest.importorskip(library).DataFrame(records)["input_tokens"].sum() == batch.usage.input_tokens == 30


def test_items_may_be_plain_values_or_the_whole_answer(bills, served):
    assert [record["tags"] for record in bills(["two", "none"]).records(rows="tags")] == ["x", None]
    served.queue({"value": LINES}, {"value": []})
    records = run_batch(extractor(list[Line]), ["a", "b"], concurrency=1).records(rows="output")
    assert [(record["output #"], record["item"]) for record in records] == [(1, "tea"), (2, "jam"), (0, None)]
    assert "output" not in records[0]


def test_a_wrong_field_is_named_unless_no_answer_could_show_it(bills):
    with pytest.raises(InputError, match="'order.line' is not a list.*Did you mean 'order.lines'"):
        bills(["two"]).records(rows="order.line")
    with pytest.raises(InputError, match="'name' is not a list"):
        bills(["no order"]).records(rows="name")
    with pytest.raises(DefinitionError, match="the name of a list field"):
        bills([]).records(rows=True)
    assert len(bills(["no order"]).records(rows="order.lines")) == 1
    assert len(bills([ValueError()]).records(rows="order.lines")) == 1


def test_a_name_is_the_inputs_own_also_where_another_files_row_is_reused(served, checkpoint, tmp_path):
    first, second, gone = (tmp_path / name for name in ("a.txt", "b\udcff.txt", "gone.txt"))
    first.write_text("same")
    second.write_text("same")
    run_batch(Agent(), [first, second], checkpoint=checkpoint)
    batch = run_batch(Agent(), [second, first, gone, partial(Document.load, str(gone))], checkpoint=checkpoint)
    assert batch.reused == (2 if checkpoint else 0)
    for kept in (batch, pickle.loads(pickle.dumps(batch))):
        assert [record["document"] for record in kept.records()] == [second.name, "a.txt", "gone.txt", "gone.txt"]


def test_the_name_takes_no_key_that_records_already_had(served):
    served.handler = lambda request: {"document": "passport"}
    reader = extractor(dict[str, str])
    (unnamed,) = run_batch(reader, ["a"]).records()
    (named,) = run_batch(reader, [Document("a", "a.pdf")]).records()
    assert list(named.items()) == [*unnamed.items(), ("input.document", "a.pdf")]
    assert named["document"] == "passport"
