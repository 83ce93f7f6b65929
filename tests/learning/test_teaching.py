import random

import numpy as np
import pytest

from axar import Document
from axar.learning._reader import Text
from axar.learning._teaching import Course, Lesson, extent_of
from axar.learning._tokens import Tokens
from tests.support.papers import contract


def test_the_gradient_is_that_of_the_loss():
    chance = random.Random(0)
    vocabulary = {}
    lessons = []
    for number in range(9):
        source, label, _ = contract(chance, 0)
        text = Text(Document(source), [label["law"]], vocabulary, learns=True)
        answers = [[(label["law"], place) for place in text.places(label["law"])]] if label["law"] else []
        lessons.append(Lesson(number, text, answers))
    assert {bool(lesson.answers) for lesson in lessons} == {True, False}

    course = Course(extent_of("text", lessons), lessons, vocabulary)
    say = np.array([[1, 1, 0, 1, 0.5, 1, 1, 1, 1], [0, 1, 1, 1, 1, 1, 0, 1, 1]]).T
    draw = np.random.default_rng(0)
    at = draw.normal(0, 0.1, 2 * (course._sections[-1] + 1))
    gradient = course._loss(at, say)[1]
    for section in np.split(np.arange(len(at)), 2 * course._sections):
        step = np.zeros(len(at))
        step[section] = draw.normal(0, 0.003, len(section))
        rise = course._loss(at + step, say)[0] - course._loss(at - step, say)[0]
        assert rise == pytest.approx(2 * gradient @ step, rel=0.02, abs=1e-5)


def test_a_reader_learns_nothing_from_the_texts_that_it_is_without():
    vocabulary = {}
    lessons = []
    for number, cue in enumerate(["alpha"] * 4 + ["beta"] * 4):
        text = Text(Document(f"one two {cue} value three"), ["value"], vocabulary, learns=True)
        lessons.append(Lesson(number, text, [[("value", place) for place in text.places("value")]]))
    without, full = Course(extent_of("text", lessons), lessons, vocabulary).weights([range(4, 8), ()])
    cue = vocabulary["previous beta"]
    assert not without.tokens[cue].any() and full.tokens[cue, 0] > 0


def test_a_value_is_found_however_it_is_spaced_or_wrapped():
    source = Document("1\tBlue steel\t4.00\n\tshelf unit\n2\tLamp\t9.00\nMüller&Söhne, 田中商店")
    values = ["Blue steel shelf unit", "MÜLLER & SÖHNE", "田中 商店", "9.00", "Red steel shelf unit"]
    text = Text(source, values, {}, learns=False)
    assert [len(text.places(value)) for value in values] == [1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "words", "value"),
    [
        ("To: Acme (M) Ltd, Leeds", "Acme (M) Ltd", "Acme (M) Ltd"),
        ("To: Acme (Leeds) today", "Acme (Leeds", "Acme (Leeds)"),
        ("By S.H. Motors Inc. of Ohio", "S.H. Motors Inc", "S.H. Motors Inc."),
        ("The law of Ohio. Next", "Ohio", "Ohio"),
        ("Total -5.00 now", "5.00", "-5.00"),
        ("Tea-5.00", "5.00", "5.00"),
        ("विक्रेता: राम ट्रेडर्स।", "राम ट्रेडर्स", "राम ट्रेडर्स"),
    ],
)
def test_a_value_keeps_the_marks_that_belong_to_it(text, words, value):
    tokens = Tokens(text)
    start, end = tokens.place_of(*tokens.within((text.index(words), text.index(words) + len(words))))
    assert text[start:end] == value
