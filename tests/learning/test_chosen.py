"""Labels that are no fair sample, and labels that give only some fields."""

import json
import random
import re

import pytest
from pydantic import BaseModel

from axar import evaluate, extractor, learn, using
from axar.errors import InputError
from axar.testing import ScriptedModel
from tests.support.papers import Contract, Fallible, contract

chance = random.Random(3)
PAPERS = [contract(chance, 0) for _ in range(200)]
PAIRS = [(text, label) for text, label, _ in PAPERS]
NEW = PAIRS[150:]


def corrections(model, pairs):
    """For each document that the model gets wrong, only the wrong fields."""
    wrong = [(text, {k: v for k, v in label.items() if model.answers[text][k] != v}) for text, label in pairs]
    return [(text, label) for text, label in wrong if label]


def measured(learned, model, pairs=NEW):
    with using(learned):
        return evaluate(extractor(Contract, model), pairs)


def saved(learned):
    return json.loads(learned._written)


def test_flattering_labels_cannot_move_the_promise():
    """Nothing in these texts shows when the model is wrong, so only a fair sample can tell how often it is."""

    class Claim(BaseModel):
        valid: bool

    papers = [(f"Claim {number}", {"valid": True}, {"valid": False}) for number in range(300)]
    model = Fallible(papers, 0.3)
    reader = extractor(Claim, model)
    pairs = [(text, {"valid": model.answers[text]["valid"]}) for text, _, _ in papers]
    model.answers = {text: {"valid": True} for text, _ in pairs}
    fair, new = pairs[:15], pairs[200:]
    flattering = [(text, label) for text, label in pairs[15:200] if label["valid"]]

    with using(learn(reader, fair + flattering, 0.1)):
        assert evaluate(reader, new).accepted.accuracy < 0.8

    honest = learn(reader, fair, 0.1, chosen=flattering)
    with using(honest):
        assert evaluate(reader, new).accepted.total == 0
    alone = saved(learn(reader, fair, 0.1))
    assert saved(honest)["forecast"]["fields"] == alone["forecast"]["fields"]
    assert saved(honest)["least_likeness"] == alone["least_likeness"]


def test_corrections_teach_the_second_reader_a_wording_that_the_fair_sample_lacks():
    model = Fallible(PAPERS, 0.3)
    reader = extractor(Contract, model)
    fair = [pair for pair in PAIRS if "construed" not in pair[0]][:25]
    unusual = [pair for pair in PAIRS if "construed" in pair[0]]
    chosen = [(text, {"law": label["law"]}) for text, label in unusual[:10]]
    before = measured(learn(reader, fair, 0.1), model, unusual[10:40])
    taught = learn(reader, fair, 0.1, chosen=chosen)
    after = measured(taught, model, unusual[10:40])
    assert before.fields["law"].accuracy < 0.8 and after.fields["law"].accuracy == 1
    assert after.accepted.accuracy > 0.9
    assert "From your 25 documents drawn at random, and 10 chosen: accept" in str(taught)
    assert re.search(r"\nAll +125 ", str(taught))


def test_corrections_do_not_make_a_good_model_look_bad():
    model = Fallible(PAPERS, 0)
    for text, _, decoys in PAPERS[40:100]:
        model.answers[text]["supplier"] = decoys["supplier"]
        model.answers[text]["kind"] = decoys["kind"]
    learned = learn(extractor(Contract, model), PAIRS[:40], 0.05, chosen=corrections(model, PAIRS[40:100]))
    assert saved(learned)["may_overrule"] == []
    assert learned.accepted > 0.9
    with using(learned):
        assert extractor(Contract, model).run_detailed(NEW[0][0]).confidence["kind"] > 0.9


def test_with_only_chosen_labels_it_says_how_many_to_draw():
    model = Fallible(PAPERS, 0)
    reader = extractor(Contract, model)
    learned = learn(reader, [], chosen=PAIRS[:60])
    assert (learned.threshold, learned.accepted) == (None, 0)
    assert "From your 0 documents drawn at random, and 60 chosen: nothing can be accepted" in str(learned)
    with using(learned):
        result = reader.run_detailed(NEW[0][0])
    assert len(result.doubtful) == len(result.confidence) == 5
    assert len(model.requests[-1].messages) == 7

    needed = int(re.search(r"needs about (\d+) documents drawn at random", str(learned))[1])
    assert 40 <= needed <= 80
    assert learn(reader, PAIRS[60 : 60 + needed], chosen=PAIRS[:60]).accepted > 0.9


def test_a_chosen_document_does_not_make_its_like_familiar():
    letter = "Lieber Herr Meier, Ihre Bestellung {} bei Acme GmbH ist unterwegs. Viele Grüße aus Köln"
    answer = {"supplier": "Acme GmbH", "effective": None, "law": None, "liabilityCap": None, "kind": "mutual"}
    letters = [(letter.format(word), answer, {}) for word in ("eins", "zwei", "drei")]
    reader = extractor(Contract, Fallible(PAPERS + letters, 0))
    with using(learn(reader, PAIRS[:20], 0.1, chosen=[paper[:2] for paper in letters[:2]])):
        assert not reader.run_detailed(NEW[0][0]).doubtful
        assert "unlike the labelled ones" in reader.run_detailed(letters[2][0]).doubtful["supplier"]


def test_a_chosen_copy_leaves_the_fair_label_as_it_is():
    reader = extractor(Contract, Fallible(PAPERS, 0))
    fair = [(text, {"law": label["law"]}) for text, label in PAIRS[:5]]
    text, label = PAIRS[0]
    learned = learn(reader, fair, chosen=[(text.upper(), label), (text + " Scan", label)])
    assert saved(learned)["labelled"] == saved(learn(reader, fair))["labelled"]
    assert "From your 5 labelled documents" in str(learned) and "copies of others: 2" in str(learned)
    with pytest.raises(InputError, match=r"labelled\[0\] and chosen\[0\] are the same text with different labels"):
        learn(reader, fair, chosen=[(text, {"law": "Narnia"})])


def test_a_correction_is_no_example_even_if_every_field_has_a_default():
    class Loose(BaseModel):
        supplier: str | None = None
        law: str | None = None

    model = ScriptedModel([{}] * 3)
    learn(extractor(Loose, model), [], chosen=[(text, {"law": label["law"]}) for text, label in PAIRS[:3]])
    assert [len(request.messages) for request in model.requests] == [1, 1, 1]


def test_labels_that_each_give_other_fields():
    model = Fallible(PAPERS, 0.15)
    draw = random.Random(0)
    some = [(text, dict(draw.sample(list(label.items()), 2))) for text, label in PAIRS[:150]]
    report = measured(learn(extractor(Contract, model), some, 0.05), model)
    assert report.accuracy > 0.93
    assert report.accepted.total > 0.75 * 5 * len(NEW) and report.accepted.accuracy >= 0.95


def test_a_field_that_few_labels_give_is_never_accepted():
    reader = extractor(Contract, Fallible(PAPERS, 0))
    without = [(text, {k: v for k, v in label.items() if k != "kind"}) for text, label in PAIRS[3:30]]
    learned = learn(reader, PAIRS[:3] + without, 0.1)
    assert "too few of the labels give them: kind." in str(learned)
    with using(learned):
        assert reader.run_detailed(NEW[0][0]).doubtful == {
            "kind": "Too few labels give this field for its errors to be known."
        }


def test_two_labels_for_one_text_add_up():
    halves = [(text, {field: label[field]}) for text, label in PAIRS[:4] for field in ("law", "kind")]
    learned = learn(extractor(Contract, Fallible(PAPERS, 0)), halves)
    assert re.search(r"\nAll +8 ", str(learned))


def test_papers_from_one_template_are_no_copies():
    terms = " ".join(f"term{'x' * (number % 30)}{'y' * (number // 30)}" for number in range(900))
    laws = ["Ohio", "Texas"] * 6
    papers = [(f"Number {n}. {terms} The law is that of {law}.", {"law": law}, {}) for n, law in enumerate(laws)]

    class Law(BaseModel):
        law: str

    assert "From your 12 labelled" in str(learn(extractor(Law, Fallible(papers, 0)), [paper[:2] for paper in papers]))


def test_a_handful_of_labels_with_errors_still_says_how_many_are_needed():
    assert "needs about" in str(learn(extractor(Contract, Fallible(PAPERS, 0.5)), PAIRS[:3]))


@pytest.mark.parametrize(
    ("chosen", "problem"),
    [("a.txt", "chosen is one str"), ([("a", {"effective": "soon"})], r"chosen\[0\]: the label does not fit")],
)
def test_bad_chosen_labels_are_named(chosen, problem):
    with pytest.raises(InputError, match=problem):
        learn(extractor(Contract, ScriptedModel()), PAIRS[:2], chosen=chosen)
