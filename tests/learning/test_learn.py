import json
import pickle
import random
from datetime import date, timedelta
from decimal import Decimal
from uuid import UUID

import pytest
from pydantic import BaseModel, create_model, field_validator

from axar import Agent, Cited, Document, extractor, learn, run_batch, subagent, use, using
from axar.errors import AuthError, DefinitionError, InputError, ModelError, OutputError, StoreError
from axar.learning import alearn
from axar.middleware import Chunked, Learned, Middleware
from axar.testing import ScriptedModel, call
from tests.support.papers import Bill, Contract, Fallible, bill, contract
from tests.support.scans import scan

chance = random.Random(0)
CONTRACTS = [contract(chance, 3) for _ in range(80)]
BILLS = [bill(chance) for _ in range(90)]
# With no prose between their clauses, these are much quicker to learn from.
SHORT = [contract(chance, 0) for _ in range(80)]
TEXT, LABEL, DECOYS = next(paper for paper in CONTRACTS[60:] if None not in paper[1].values())


def pairs(papers):
    return [(text, label) for text, label, _ in papers]


@pytest.fixture(scope="module")
def learned():
    return learn(extractor(Contract, Fallible(CONTRACTS, 0.15)), pairs(CONTRACTS[:60]), max_error=0.05)


def saying(*answers):
    """The model that `learned` was measured with, which now gives these answers."""
    return type("Fallible", (ScriptedModel,), {})([json.dumps(answer, default=str) for answer in answers])


def read(learned, answer, text=TEXT, output=Contract, **options):
    with using(learned):
        return extractor(output, saying(*[answer] * 3), **options).run_detailed(text)


def test_new_documents_are_righter_and_keep_the_promise(learned):
    model = Fallible(CONTRACTS, 0.15)
    with using(learned):
        batch = run_batch(extractor(Contract, model), [text for text, _, _ in CONTRACTS[60:]])
    alone = []
    accepted = []
    for row, (text, label, _) in zip(batch, CONTRACTS[60:], strict=True):
        assert row.confidence.keys() == Contract.model_fields.keys()
        alone += [model.answers[text][field] == value for field, value in label.items()]
        accepted += [got == dict(Contract(**label))[name] for name, got in row.output if name not in row.doubtful]
    assert alone.count(False) > 10
    assert len(accepted) >= 85
    assert accepted.count(False) <= 2


def test_a_right_answer_is_left_alone(learned):
    result = read(learned, LABEL)
    assert (result.output, result.warnings, result.doubtful) == (Contract(**LABEL), [], {})
    assert min(result.confidence.values()) >= learned.threshold


@pytest.mark.parametrize(("key", "name"), [("supplier",) * 2, ("effective",) * 2, ("liabilityCap", "cap")])
def test_the_second_readers_value_wins_with_its_own_evidence_and_a_warning(learned, key, name):
    result = read(learned, {**LABEL, key: DECOYS[key]})
    assert result.output == Contract(**LABEL)
    assert result.sources == read(learned, LABEL).sources
    change = f'{name}: the second reader replaced "{DECOYS[key]}" with "{getattr(result.output, name)}".'
    assert result.warnings == [change]


def test_a_missed_value_is_filled_in_and_an_absent_one_taken_out(learned):
    assert read(learned, {**LABEL, "law": None}).output.law == LABEL["law"]
    text, label, decoys = next(paper for paper in CONTRACTS[60:] if paper[1]["law"] is None)
    result = read(learned, {**label, "law": decoys["law"]}, text)
    assert result.output.law is None
    assert "law" not in result.sources and result.confidence["law"] > 0.5


def test_a_value_that_is_not_in_the_text_is_replaced_and_not_an_error(learned):
    result = read(learned, {**LABEL, "supplier": "Nobody Ltd"})
    assert result.output.supplier == LABEL["supplier"]
    assert len(result.warnings) == 1


def test_a_replacement_is_validated_like_any_other_value(learned):
    class Picky(Contract):
        @field_validator("supplier")
        @classmethod
        def not_the_true_one(cls, name):
            if name == LABEL["supplier"]:
                raise ValueError("is on the black list")
            return name

    result = read(learned, {**LABEL, "supplier": DECOYS["supplier"], "law": DECOYS["law"]}, output=Picky)
    assert (result.output.supplier, result.output.law) == (DECOYS["supplier"], LABEL["law"])
    assert list(result.doubtful) == ["supplier"]
    assert result.confidence["supplier"] < 0.5

    with pytest.raises(OutputError, match="supplier: not found in the source text"):
        read(learned, {**LABEL, "supplier": "Nobody Ltd"}, output=Picky)
    flagged = read(learned, {**LABEL, "supplier": "Nobody Ltd"}, output=Picky, uncited="flag")
    assert flagged.warnings == ["Kept, but not found in the source: supplier"]


def test_a_users_hook_sees_the_replaced_value(learned):
    seen = []

    class Watch(Middleware):
        async def output(self, run, reply, next):
            seen.append(await next(run, reply))
            return seen[-1]

    with using(Watch()):
        read(learned, {**LABEL, "law": DECOYS["law"]})
    assert seen == [Contract(**LABEL)]


def test_a_model_that_was_never_wrong_is_never_overruled():
    strong = learn(extractor(Contract, Fallible(SHORT, 0)), pairs(SHORT[:30]), max_error=0.05)
    text, label, decoys = SHORT[30]
    result = read(strong, {**label, "supplier": decoys["supplier"]}, text)
    assert result.output.supplier == decoys["supplier"]
    assert "too low to accept" in result.doubtful["supplier"]


def test_a_document_unlike_the_labelled_ones_is_doubtful_and_not_overruled(learned):
    text = "Lieber Herr Meier, Ihre Bestellung bei Acme GmbH ist unterwegs. Viele Grüße aus Köln"
    answer = {"supplier": "Köln", "effective": None, "law": None, "liabilityCap": None, "kind": "mutual"}
    result = read(learned, answer, text)
    assert result.output.supplier == "Köln"
    assert len(result.doubtful) == 5 and "unlike the labelled ones" in result.doubtful["law"]


def test_another_model_is_warned_of(learned):
    with using(learned):
        result = extractor(Contract, ScriptedModel([Contract(**LABEL)])).run_detailed(TEXT)
    assert "measured with Fallible, and not ScriptedModel" in result.warnings[0]


def test_lists_get_confidences_and_a_missing_item_is_doubted():
    learned = learn(extractor(Bill, Fallible(BILLS, 0.2)), pairs(BILLS[:70]), max_error=0.02)
    assert "\nitems (empty or missing) " in str(learned)
    new = [paper for paper in BILLS[70:] if len(paper[1]["items"]) > 1]
    whole = [read(learned, label, text, Bill) for text, label, _ in new]
    assert whole[0].confidence.keys() >= {"items.0.name", "items.1.price", "shop", "day", "total"}
    assert sum("items" in result.doubtful for result in whole) <= 1

    short = [read(learned, {**label, "items": label["items"][1:]}, text, Bill) for text, label, _ in new]
    assert sum("may lack an item" in result.doubtful.get("items", "") for result in short) >= len(new) - 2
    text, label, _ = new[0]
    assert "items" in read(learned, {**label, "items": []}, text, Bill).doubtful


def test_with_too_few_labels_nothing_is_accepted_and_it_says_how_many_would_do():
    few = learn(extractor(Contract, Fallible(SHORT, 0)), pairs(SHORT[:6]))
    assert (few.threshold, few.accepted) == (None, 0)
    assert len(read(few, LABEL).doubtful) == 5
    needed = int(str(few).split("needs about ")[1].split()[0])
    assert 30 <= needed <= 80
    assert learn(extractor(Contract, Fallible(SHORT, 0)), pairs(SHORT[:needed])).accepted > 0.8


def test_it_prints_what_to_expect(learned):
    text = str(learned)
    assert f"60 labelled documents: accept {learned.accepted:.0%} of values unseen, and at most 5% of them" in text
    assert "<- the threshold" in text and "\nsupplier " in text
    assert "&lt;- the threshold" in learned._repr_html_()


def test_no_document_is_its_own_example_and_copies_count_once():
    model = Fallible(CONTRACTS, 0)
    text, label, _ = CONTRACTS[0]
    learned = learn(extractor(Contract, model), [*pairs(CONTRACTS[:8]), (text.upper().replace(" ", "  "), label)])
    assert "From your 8 labelled" in str(learned) and "copies of others: 1" in str(learned)
    with using(learned):
        extractor(Contract, model).run(text)
    assert len(model.requests) == 9
    for request in model.requests:
        *examples, own = [message.text for message in request.messages[::2]]
        assert len(examples) == 3 and own not in examples
        shown = dict(pairs(CONTRACTS))[examples[0]]
        assert Contract.model_validate_json(request.messages[1].text) == Contract(**shown)


def test_the_likest_example_stands_next_to_the_text_and_none_is_in_the_history(learned):
    twin = CONTRACTS[7][0]
    model = saying(CONTRACTS[7][1])
    with using(learned):
        result = extractor(Contract, model).run_detailed(twin + "\n\nSigned in two copies.")
    assert model.requests[0].messages[-3].text == twin
    assert len(result.messages) == 2


@pytest.mark.parametrize("tokens", [0, 900])
def test_long_examples_are_cut_to_their_values_and_keep_to_the_budget(tokens):
    long = [contract(chance, 30) for _ in range(4)]
    model = Fallible(long, 0)
    learn(extractor(Contract, model), pairs(long), example_tokens=tokens)
    for request in model.requests:
        examples = request.messages[:-1]
        assert bool(examples) == bool(tokens)
        assert sum(len(message.text) for message in examples) <= 3.5 * tokens
        for text, answer in zip(examples[::2], examples[1::2], strict=True):
            assert "[...]" in text.text and json.loads(answer.text)["supplier"] in text.text


def test_it_works_on_a_text_that_is_read_in_chunks(learned):
    model = Fallible([(TEXT, {**LABEL, "supplier": DECOYS["supplier"]}, DECOYS)], 0)
    with using(learned):
        result = extractor(Contract, model, chunked=Chunked(max_tokens=250), reasks=0).run_detailed(TEXT)
    assert len(model.requests) > 1 and all(len(request.messages) > 1 for request in model.requests)
    assert result.output == Contract(**LABEL)
    assert result.sources["supplier"].text == LABEL["supplier"]
    assert len(result.confidence) == 5


def test_when_it_learns_in_chunks_no_chunk_is_shown_its_own_document():
    papers = CONTRACTS[:5]
    model = Fallible(papers, 0)
    reader = extractor(Contract, model, chunked=Chunked(max_tokens=250), reasks=0)
    assert learn(reader, pairs(papers)).accuracy == 1
    assert len(model.requests) > len(papers)
    for request in model.requests:
        *examples, chunk = [message.text for message in request.messages[::2]]
        assert examples and not any(chunk in example for example in examples)


def test_a_replaced_value_has_boxes():
    class Slip(BaseModel):
        total: Cited[Decimal]

    def slip(number):
        return scan(f"Shop {number}\nTotal {number}.50\nCash {number + 9}.00")

    model = ScriptedModel([{"total": f"{number + 9}.00"} for number in range(10, 23)])
    learned = learn(extractor(Slip, model), [(slip(n), {"total": f"{n}.50"}) for n in range(10, 22)], concurrency=1)
    with using(learned):
        result = extractor(Slip, model).run_detailed(slip(22))
    assert str(result.output.total) == "22.50"
    assert result.sources["total"].boxes == ((1, 0.16, 0.12, 0.21, 0.13),)


@pytest.mark.parametrize(("output", "label"), [(Cited[date], date(2020, 5, 17)), (str, "urgent"), (bool, True)])
def test_an_answer_that_is_one_value(output, label):
    texts = [f"Note {number} is urgent, and due on 17 May 2020." for number in range(5)]
    reader = extractor(output, ScriptedModel([label if output is str else json.dumps(label, default=str)] * 6))
    with using(learn(reader, [(text, label) for text in texts[:4]], max_error=0.6)):
        result = reader.run_detailed(texts[4])
    assert result.output == label
    assert result.confidence["value"] > 0.7


def test_a_json_schema_and_labels_that_give_only_some_fields():
    reader = extractor(Contract.model_json_schema(), Fallible(CONTRACTS, 0.3))
    learned = learn(reader, [(text, {"law": label["law"]}) for text, label, _ in CONTRACTS[:40]], max_error=0.2)
    assert "No label can be an example" in str(learned)
    result = read(learned, {**LABEL, "law": DECOYS["law"]}, output=Contract.model_json_schema())
    assert result.output["law"] == LABEL["law"]
    assert "law" not in result.doubtful
    assert "Too few labels" in result.doubtful["supplier"]


def test_a_saved_or_pickled_one_gives_the_same(learned, tmp_path):
    learned.save(tmp_path / "a.json")
    data = json.loads((tmp_path / "a.json").read_text())
    assert (data["format"], data["version"]) == ("axar-learned", 1)
    assert "holds the full text" in data["about"]
    answer = {**LABEL, "law": DECOYS["law"]}
    for again in (Learned.load(tmp_path / "a.json"), pickle.loads(pickle.dumps(learned))):
        assert read(again, answer).confidence == read(learned, answer).confidence
        assert str(again) == str(learned)


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda text: text[: len(text) // 2], "is damaged or cut short"),
        (lambda text: text.replace('"judge"', '"other"'), "is damaged or cut short"),
        (lambda text: text.replace('"version":1', '"version":2'), "has format version 2.*Upgrade axar"),
        (lambda text: "[1]", "is not a file that `learn` wrote"),
        (lambda text: "id,total", "is not a file that `learn` wrote"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(learned, tmp_path, change, problem):
    path = tmp_path / "a.json"
    learned.save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(StoreError, match=f"a.json: {problem}"):
        Learned.load(path)


def test_another_type_is_refused_before_any_request(learned):
    class Changed(Contract):
        law: Cited[date] | None
        term: int

    with (
        using(learned),
        pytest.raises(DefinitionError, match=r"another type \(term is new, law was string and is now date\)"),
    ):
        extractor(Changed, ScriptedModel()).run(TEXT)


def test_it_can_be_declared_and_leaves_a_subagent_alone(learned):
    @use(learned)
    class Reader(Agent[str, Contract]):
        @subagent
        def ask(self) -> Agent[str, str]:
            """Ask a colleague."""
            return Agent()

    for block in ([], [learned]):
        model = ScriptedModel([call("ask", input="Well?"), "Yes.", Contract(**LABEL)])
        with using(*block, model=model, nested=True):
            assert len(Reader().run_detailed(TEXT).confidence) == 5
        assert len(model.requests[1].messages) == 1


def test_a_checkpoint_keeps_confidences_and_notices_other_labels(learned, tmp_path):
    other = learn(extractor(Contract, Fallible(CONTRACTS, 0)), pairs(CONTRACTS[:4]))
    rows = []
    for each in (learned, learned, other):
        with using(each):
            rows += run_batch(extractor(Contract, Fallible(CONTRACTS, 0)), [TEXT], checkpoint=tmp_path / "job.db")
    assert [row.reused for row in rows] == [False, True, False]
    assert rows[0].confidence == rows[1].confidence != rows[2].confidence


async def test_learning_resumes_and_reads_files(tmp_path):
    class Failing(Fallible):
        budget = 5

        async def complete(self, request):
            if len(self.requests) >= self.budget:
                raise AuthError("The key was withdrawn.")
            return await super().complete(request)

    labelled = []
    for number, (text, label, _) in enumerate(SHORT[:8]):
        (tmp_path / f"{number}.txt").write_text(text)
        labelled.append((tmp_path / f"{number}.txt", label))
    model = Failing(SHORT, 0)
    options = {"checkpoint": tmp_path / "job.db", "concurrency": 1}
    with pytest.raises(AuthError):
        await alearn(extractor(Contract, model), labelled, **options)
    model.budget = 8
    for max_error in (0.02, 0.3):
        assert (await alearn(extractor(Contract, model), labelled, max_error, **options)).accuracy == 1


def test_a_failed_answer_counts_as_wrong_and_an_outage_does_not():
    model = Fallible(SHORT, 0)
    model.answers[SHORT[0][0]] = {"supplier": 5}
    learned = learn(extractor(Contract, model), pairs(SHORT[:10]))
    assert learned.accuracy == 0.9 and "failed on 1 of the documents" in str(learned)

    down = ScriptedModel([Contract(**CONTRACTS[0][1]), ModelError("Down.", retryable=True)])
    with pytest.raises(ModelError, match="Down"):
        learn(extractor(Contract, down, max_retries=0), pairs(CONTRACTS[:2]), concurrency=1)


@pytest.mark.parametrize(
    ("labelled", "problem"),
    [
        ([], "there are no cases"),
        (pairs(CONTRACTS[:1]) * 2, "got 1 distinct document"),
        ([(TEXT, {"law": "Ohio"}), (Document(TEXT, "b.txt"), {"law": "Texas"})], r"\(b.txt\) are the same text"),
        ([(TEXT, {"effective": "soon"})], "does not fit the type"),
        ([(" ", LABEL)], "has no text"),
    ],
)
def test_bad_labels_are_named_before_any_request(labelled, problem):
    with pytest.raises(InputError, match=problem):
        learn(extractor(Contract, ScriptedModel()), labelled)


def test_bad_arguments_are_named(learned):
    class Typed(Agent[int, Contract]):
        pass

    reader = extractor(Contract, ScriptedModel())
    with pytest.raises(DefinitionError, match="max_error=2 is not allowed. Give a share"):
        learn(reader, pairs(CONTRACTS), max_error=2)
    with using(model=ScriptedModel()), pytest.raises(DefinitionError, match="does not take text"):
        learn(Typed(), [(1, LABEL)])
    with using(learned), pytest.raises(DefinitionError, match="already has a Learned"):
        learn(reader, pairs(CONTRACTS))


def test_texts_that_differ_in_a_mark_and_in_their_labels_are_no_copies():
    labelled = [("Refund 5.00", False), ("Refund -5.00", True), ("Great 👍", False), ("Great 👎", True)]
    model = ScriptedModel(["false"] * 4)
    learned = learn(extractor(bool, model), [*labelled, ("REFUND  -5.00", True)], concurrency=1)
    assert "From your 4 labelled" in str(learned)
    # They are still too alike to vouch for each other.
    assert not any("Refund" in message.text for message in model.requests[0].messages[:-1])


def test_values_of_any_type_are_remembered_once_they_are_saved():
    class Ticket(BaseModel):
        queue: UUID
        wait: timedelta
        share: float

    ticket = Ticket(queue=UUID(int=5), wait=timedelta(hours=1), share=1 / 3)
    learned = learn(extractor(Ticket, ScriptedModel([ticket] * 3)), [(f"Note {name}", ticket) for name in "abc"])
    assert [len(learned._library.holders(field, value)) for field, value in ticket] == [3, 3, 3]


def test_an_empty_field_called_value_says_nothing_of_the_others():
    def absent_score(name):
        output = create_model("Deal", law=str | None, **{name: int | None})
        labels = [{"law": "Ohio"}] * 4 + [{name: None}] * 4
        labelled = [(f"Deal {number} is under Ohio law.", label) for number, label in enumerate(labels)]
        learned = learn(extractor(output, ScriptedModel([{"law": "Ohio", name: None}] * 8)), labelled)
        return learned._knowledge.weights["law"].absent

    assert absent_score("value") == absent_score("worth")
