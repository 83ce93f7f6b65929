"""The value holds all that the reply said, or a warning names what was left out, or the model is asked again."""

import json
import os
import random

import pytest

from axar._output.partial import Partials
from axar._output.shape import Shape
from axar.errors import Retry
from axar.extraction._chunking.shape import ChunkShape
from tests.output.generated import Maker, scalars

# For a longer search: AXAR_TEST_SEEDS=2000 pytest tests/output/test_nothing_dropped.py
SEEDS = range(int(os.environ.get("AXAR_TEST_SEEDS", "150")))


def made_for(seed):
    maker = Maker(random.Random(seed))
    made = maker.anything(3)
    # A bare `str` is plain text, which is never parsed.
    return maker, made if made.hint is not str else maker.record(1)


def reply(shape, data):
    return json.dumps({"value": data} if shape.wrapped else data)


def left_out(data, value):
    """The scalars of `data` that are not in `value`, each with its keys."""
    held = [scalar for scalar, _ in scalars(value)]
    assert held == [scalar for scalar, _ in scalars(value)], "The value can be read only once."
    return [(scalar, keys) for scalar, keys in scalars(data) if scalar not in held]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_valid_reply_is_kept_whole_with_no_warning(seed):
    _, made = made_for(seed)
    shape = Shape(made.hint, "Out")
    for _ in range(5):
        data = made.write()
        value, warnings = shape.parse(reply(shape, data))
        assert (left_out(data, value), warnings) == ([], ())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_reply_loses_nothing_in_silence(seed):
    maker, made = made_for(seed)
    shape = Shape(made.hint, "Out")
    for _ in range(30):
        data = maker.damaged(made.write())
        try:
            value, warnings = shape.parse(reply(shape, data))
        except Retry as error:
            assert "\0" not in str(error)
            continue
        named = {warning.split(",")[0].split()[-1].split(".")[-1] for warning in warnings if "left out" in warning}
        for scalar, keys in left_out(data, value):
            assert named.intersection(keys), f"{scalar!r} of {data} is not in {value}, and the warnings are {warnings}"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_valid_reply_is_valid_for_a_chunk(seed):
    _, made = made_for(seed)
    shape = ChunkShape(made.hint, "Out")
    data = made.write()
    assert shape.parse(reply(shape, data)) == (data, ())


def test_most_replies_with_only_a_remark_added_need_no_second_request():
    accepted = []
    for seed in range(100):
        maker = Maker(random.Random(seed))
        made = maker.union(1)
        data = made.write()
        if data and isinstance(data, dict):
            shape = Shape(made.hint, "Out")
            try:
                accepted.append(shape.parse(reply(shape, {**data, "remark": "text"})))
            except Retry:
                accepted.append(None)
    # The rest are mappings of another type, and models that forbid extra keys.
    assert accepted.count(None) < len(accepted) / 4


@pytest.mark.parametrize("seed", SEEDS)
def test_the_last_partial_value_holds_the_whole_reply(seed):
    _, made = made_for(seed)
    shape = Shape(made.hint, "Out")
    data = made.write()
    partials = Partials(shape)
    snapshots = [value for value in [*map(partials.feed, reply(shape, data)), partials.finish()] if value is not None]
    assert snapshots[-1] == data if snapshots else not data
