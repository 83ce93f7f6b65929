"""A learned file's threshold holds only while its weights mean what they meant. Never change these figures."""

import random
from datetime import datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from axar import extractor, using
from axar.middleware import Learned
from axar.testing import ScriptedModel
from tests.formats.learned_sample import Booking, Order, booking, order
from tests.formats.record import RELEASED

CONFIDENCE = {
    "shop": 0.997922,
    "due": 0.998712,
    "total": 0.978733,
    "paid": 0.971205,
    "lines.0.item": 0.989550,
    "lines.0.price": 0.984602,
}
RIGHT_BOOKING = {
    "starts": 0.990819,
    "booked": 0.956834,
    "share": 0.981158,
    "desk": 0.981158,
    "guest.name": 0.979304,
    "extras.0": 0.965948,
    "extras": 0.931215,
}
WRONG_BOOKING = {
    "starts": 0.400368,
    "booked": 0.956834,
    "share": 0.981158,
    "desk": 0.981158,
    "guest": 0.891218,
    "extras": 0.900318,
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


def test_a_learned_file_with_no_threshold_and_the_other_kinds_of_value_and_of_example():
    learned = Learned.load(RELEASED / "learned-1-few.json")
    assert learned.threshold is None
    assert "needs about 60 documents" in str(learned) and "The agent failed on 1 of the documents" in str(learned)
    assert learned._library.labelled[0].values == {
        "starts": [time(19, 45)],
        "booked": [datetime(2024, 5, 14, 8, 16)],
        "share": [Decimal(str(1 / 3))],
        "desk": [str(UUID(int=7))],
        "guest.name": ["田中 花子"],
        "extras.*": ["Flowers"],
    }

    text, label = booking(random.Random(1))
    model = ScriptedModel([label, label | {"starts": "23:30", "guest": None, "extras": []}])
    with using(learned):
        right, wrong = (extractor(Booking, model).run_detailed(text) for _ in range(2))
    assert right.confidence == pytest.approx(RIGHT_BOOKING, abs=1e-5)
    assert wrong.confidence == pytest.approx(WRONG_BOOKING, abs=1e-5)
    assert right.doubtful.keys() == RIGHT_BOOKING.keys()
    passages = model.requests[0].messages[0].text
    assert passages.startswith("Booked 2024-05-26 08:15\n") and len(passages) == 264
