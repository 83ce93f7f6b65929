"""A learned file's threshold holds only while its weights mean what they meant. Never change these figures."""

import random

import pytest

from axar import extractor, using
from axar.middleware import Learned
from axar.testing import ScriptedModel
from tests.formats.learned_sample import Order, order
from tests.formats.record import RELEASED

CONFIDENCE = {
    "shop": 0.997922,
    "due": 0.998712,
    "total": 0.978733,
    "paid": 0.971205,
    "lines.0.item": 0.989550,
    "lines.0.price": 0.984602,
}


def test_a_learned_file_gives_the_same_examples_changes_and_confidences():
    learned = Learned.load(RELEASED / "learned-1.json")
    assert str(learned).startswith("From your 16 documents drawn at random, and 2 chosen: accept 100% of values")

    text, label, _ = order(random.Random(5))
    model = ScriptedModel([label | {"total": "14.94"}])
    with using(learned):
        result = extractor(Order, model).run_detailed(text)
    assert (result.output, result.doubtful) == (Order(**label), {})
    assert result.warnings == ['total: the second reader replaced "14.94" with "9.94".']
    assert result.confidence == pytest.approx(CONFIDENCE, abs=1e-5)
    assert model.requests[0].messages[-3].text.startswith("Søren Books\nInk  7.10\n")


def test_a_learned_file_keeps_its_part_in_a_checkpoints_keys():
    identity = Learned.load(RELEASED / "learned-1.json")._axar_identity()
    assert identity.options == {"digest": "51f3ae61ce7fbcc14423b55be8516aa17162705273fa02cd93f40bd11a2ed103"}
