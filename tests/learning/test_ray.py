import json
import random

from axar import extractor, learn, run_batch, using
from tests.batch.test_ray import cluster, served  # noqa: F401
from tests.support.papers import Contract, Fallible, contract


def test_learning_and_its_result_are_the_same_on_ray(served, tmp_path):  # noqa: F811
    chance = random.Random(0)
    papers = [contract(chance, 1) for _ in range(30)]
    answers = Fallible(papers, 0.2).answers
    served.handler = lambda request: json.dumps(answers[request.body["messages"][-1]["content"]], default=str)
    reader = extractor(Contract)
    labelled = [(text, label) for text, label, _ in papers[:24]]
    learned = learn(reader, labelled, 0.1, engine="ray", checkpoint=tmp_path / "job.db")
    assert str(learned) == str(learn(reader, labelled, 0.1))

    texts = [text for text, _, _ in papers[24:]]
    with using(learned):
        far = run_batch(reader, texts, engine="ray")
        near = run_batch(reader, texts)
    assert [(row.output, row.confidence, row.doubtful, row.warnings) for row in far] == [
        (row.output, row.confidence, row.doubtful, row.warnings) for row in near
    ]
    assert any(row.warnings for row in far) and all(len(row.confidence) == 5 for row in far)
    assert all(len(request.body["messages"]) > 6 for request in served.requests)
