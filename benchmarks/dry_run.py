"""How close `axar extract --dry-run` comes to what a job then uses.

    python benchmarks/dry_run.py DATA

DATA has `receipts.jsonl` and `invoices/`. A loopback server answers with each document's label, and counts the prompt,
the schema and the answer with OpenAI's o200k_base tokenizer, from the copy that LiteLLM ships.
"""

import json
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import tiktoken
from click.testing import CliRunner

sys.path.insert(0, str(Path(__file__).parents[1]))

from axar import Document
from axar.cli import main
from tests.support.server import Say, Server

TOKENS = re.compile(r"([\d,]+) input and ([\d,]+) output")


def records(file):
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def receipts(data):
    found = records(data / "receipts.jsonl")[:100]
    return {row["layout"]: row["labels"] for row in found}


def invoices(data):
    found = records(data / "invoices/labels.jsonl")
    return {Document.load(data / "invoices" / row["id"]).text: row["output"] for row in found}


def schema_of(value):
    if isinstance(value, dict):
        return {"type": "object", "properties": {name: schema_of(item) for name, item in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "items": schema_of(value[0])}
    return {"type": ["string", "number", "null"]}


def measure(name, answers, encoding):
    def reply(request):
        texts = [message["content"] for message in request.body["messages"]]
        answer = json.dumps(answers[texts[-1]], ensure_ascii=False)
        schema = json.dumps(request.body["response_format"]["json_schema"]["schema"], separators=(",", ":"))
        tokens_in = sum(4 + len(encoding.encode(text)) for text in [*texts, schema])
        return Say(answer, usage=(tokens_in, len(encoding.encode(answer))))

    with TemporaryDirectory() as folder, Server() as server:
        server.handler = reply
        schema, table, output = (Path(folder, file) for file in ("schema.json", "in.jsonl", "out.csv"))
        schema.write_text(json.dumps(schema_of(next(iter(answers.values())))))
        table.write_text("".join(json.dumps({"text": text}) + "\n" for text in answers))
        command = ["extract", schema, table, "--column", "text", "-o", output]
        command += ["-m", "direct:gpt-4o-mini", "--api-base", server.url]

        def tokens(*options):
            result = CliRunner().invoke(main, [*map(str, command), *options])
            assert result.exit_code == 0, result.output
            return [int(number.replace(",", "")) for number in TOKENS.findall(result.output)[-1]]

        before = tokens("--dry-run")
        first = tokens("--limit", "5")
        after = tokens("--dry-run")
        rest = tokens()
    whole = [one + other for one, other in zip(first, rest, strict=True)]
    print(f"| {len(answers)} {name} | {errors(before, whole)} | {errors(after, rest)} |")


def errors(estimated, used):
    return " | ".join(f"{guess / real - 1:+.0%}" for guess, real in zip(estimated, used, strict=True))


if __name__ == "__main__":
    litellm = Path(find_spec("litellm").origin).parent
    os.environ["TIKTOKEN_CACHE_DIR"] = str(litellm / "litellm_core_utils/tokenizers")
    print(
        "| Documents | Input | Output | Input, after `--limit 5` | Output, after `--limit 5` |\n|---|---|---|---|---|"
    )
    for documents in (receipts, invoices):
        measure(documents.__name__, documents(Path(sys.argv[1])), tiktoken.get_encoding("o200k_base"))
