import pickle
import subprocess
import sys
from datetime import date

import cloudpickle
import pytest
from pydantic import BaseModel, Field

from axar import Cited, Document, extractor, spec_of, using
from axar.errors import DefinitionError, InputError
from axar.testing import ScriptedModel


class Person(BaseModel):
    name: Cited[str] = Field(validation_alias="Name")
    born: date | None = None


def test_it_is_an_ordinary_agent_with_settings_and_instructions():
    script = ScriptedModel([{"Name": "Ann"}])
    reader = extractor(Person, instructions="Skip titles.", temperature=0, mode="native", reasks=1, chunked=False)
    with using(model=script):
        result = reader.run_detailed(Document("Dr Ann", warnings=("a.pdf: no text on page 2.",)))
    assert (result.output.name, result.warnings) == ("Ann", ["a.pdf: no text on page 2."])
    assert script.requests[0].system.endswith("Skip titles.")
    assert (script.requests[0].settings.temperature, spec_of(reader).mode, spec_of(reader).reasks) == (0, "native", 1)
    assert "Chunked" not in result.config["middleware"]


def test_examples_are_earlier_turns_and_no_source():
    script = ScriptedModel([{"Name": "Bob"}, {"Name": "Ann"}])
    examples = [("Bob", Person(Name="Bob")), (Document("Eve 1990"), {"Name": "Eve", "born": date(1990, 1, 2)})]
    result = extractor(Person, script, examples=examples).run_detailed("Ann")
    assert [message.text for message in script.requests[0].messages] == [
        *("Bob", '{"Name":"Bob","born":null}', "Eve 1990", '{"Name":"Eve","born":"1990-01-02"}', "Ann")
    ]
    assert (result.output.name, result.messages[0].text) == ("Ann", "Ann")


def test_an_example_of_a_list_is_written_as_the_model_must_write_it():
    script = ScriptedModel(["[2]"])
    assert extractor(list[int], script, examples=[("1", [1])]).run("2") == [2]
    assert script.requests[0].messages[1].text == '{"value":[1]}'


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"examples": [("text", {"born": 5})]}, r"examples\[0\] is invalid"),
        ({"examples": ["ab"]}, r"examples\[0\] is not a pair"),
        ({"temprature": 0}, "temperature"),
        ({"uncited": "keep"}, "uncited"),
        ({"chunked": 100}, r"Chunked\(max_tokens="),
    ],
)
def test_a_mistake_shows_at_once(options, problem):
    with pytest.raises(DefinitionError, match=problem):
        extractor(Person, **options)


def test_it_survives_cloudpickle_into_another_process():
    class Local(BaseModel):
        n: Cited[int]

    reader = extractor(Local, ScriptedModel(['{"n": 6}', '{"n": 5}']), examples=[("1", Local(n=1))])
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).run_detailed('take 5').sources['n'].start)"
    done = subprocess.run([sys.executable, "-c", code], input=cloudpickle.dumps(reader), capture_output=True)
    assert done.stdout.strip() == b"5", done.stderr
    assert pickle.loads(cloudpickle.dumps(reader)).run("5").n == 5


def test_a_path_is_refused_in_plain_words(tmp_path):
    with pytest.raises(InputError, match=r"takes text, and got \w+Path"):
        extractor(Person, ScriptedModel([])).run(tmp_path)
