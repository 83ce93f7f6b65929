import numpy as np
import pytest

from axar.learning._promise import CONFIDENCE, Outcome, choose, levels_of

FIELDS = 4


def drawn(random, documents, risk, together):
    """Values whose chance to be wrong is `risk(confidence)`. With `together`, a document's values fail as one."""
    confidences = random.random((documents, 1 if together else FIELDS))
    wrong = random.random(confidences.shape) < risk(confidences)
    confidences, wrong = (np.broadcast_to(each, (documents, FIELDS)) for each in (confidences, wrong))
    return [Outcome(at, 0.9 + confidences[at, n] / 10, 1, int(wrong[at, n])) for at, n in np.ndindex(wrong.shape)]


@pytest.mark.parametrize(
    ("risk", "together"),
    [
        (lambda confidence: 0.055 + 0 * confidence, False),
        (lambda confidence: 0.2 * (1 - confidence) ** 2, False),
        (lambda confidence: 0.08 + 0 * confidence, True),
    ],
    ids=["just too high everywhere", "rising", "by document"],
)
def test_the_promise_holds_as_often_as_it_says(risk, together):
    random = np.random.default_rng(0)
    broken = 0
    for _ in range(60):
        if level := choose(levels_of(drawn(random, 100, risk, together)), 0.05):
            broken += risk(np.linspace((level.threshold - 0.9) * 10, 1, 200)).mean() > 0.05
    assert broken <= 60 * (1 - CONFIDENCE)


def test_a_sound_reader_is_accepted():
    outcomes = drawn(np.random.default_rng(0), 100, lambda confidence: 0.005 + 0 * confidence, False)
    assert choose(levels_of(outcomes), 0.05).accepted == 400


def test_early_errors_among_the_surest_values_do_not_stop_it():
    unlucky = range(60, 200, 25)
    outcomes = [Outcome(at % 100, 0.999 - at / 10_000, 1, int(at in unlucky)) for at in range(400)]
    assert choose(levels_of(outcomes), 0.05).accepted == 400


def test_a_few_documents_with_many_values_promise_nothing():
    outcomes = [Outcome(document, 0.999, 1, 0) for document in range(5) for _ in range(600)]
    assert choose(levels_of(outcomes), 0.02) is None
