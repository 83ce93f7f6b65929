"""Go round the loop of extract, review, learn and evaluate with the `axar` command.

It needs the `learn` extra, and no key. It empties build/learning_loop/ and works there, so that you can then look at
the files, and run the same commands yourself.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from learning_loop_stand_ins import play_the_reviewer, write_invoices

FOLDER = Path("build/learning_loop")
MAX_ERROR = 0.05


def main() -> None:
    options = read_options()
    sys.stdout.reconfigure(line_buffering=True)  # In a pipe too, our lines and the commands' stay in order.
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("learning_loop_reader.py"), FOLDER / "invoice.py")
    write_invoices(FOLDER, "march", month=3, count=options.invoices)
    write_invoices(FOLDER, "april", month=4, count=options.invoices)
    model = f" --model {shlex.quote(options.model)}" if options.model else ""

    print(f"Wrote {options.invoices} made-up invoices each for March and April into {FOLDER}.")
    if not options.model:
        print("The model is a STAND-IN: a few hasty rules, in invoice.py there. For a real one, give --model.")

    heading("1. Extract March's invoices into a table")
    axar(f"extract invoice.py:reader march -o march.csv{model}")

    heading("2. Review them. Each invoice that is checked becomes a label")
    if options.by_hand:
        review_by_hand()
    else:
        review_from_the_truth(options.invoices // 2)

    heading("3. Learn from the labels which values can be accepted unseen")
    axar(f"learn invoice.py:reader march.labels.jsonl -o learned.json --max-error {MAX_ERROR}{model}")

    heading("4. Evaluate on April's invoices, which learning never saw")
    evaluate = f"eval invoice.py:reader april.truth.jsonl --json{model}"
    before = axar(evaluate, captures=True)
    after = axar(f"{evaluate} --learned learned.json", captures=True)
    sum_up(json.loads(before), json.loads(after))


def review_by_hand() -> None:
    print("Check about 40 invoices, and draw more whenever the page runs out. Ctrl-C then goes on to the next step.")
    with start("review march.csv --open") as review, suppress(KeyboardInterrupt):
        review.wait()


def review_from_the_truth(count: int) -> None:
    print("The person is a STAND-IN who knows the true values. To do this part yourself, give --by-hand.")
    with start("review march.csv --no-open", captures=True) as review:
        try:
            address = review.stdout.readline().strip()
            print(address)
            play_the_reviewer(address, FOLDER / "march.csv", count)
        finally:
            review.terminate()


def sum_up(before: dict, after: dict) -> None:
    print("\nRight        Before    After")
    for name, field in after["fields"].items():
        print(f"{name:10}{before['fields'][name]['accuracy']:9.1%}{field['accuracy']:9.1%}")

    print("\nMade-up invoices are easier than real ones. The manual has figures for real receipts.")
    print(f"Accuracy: {after['accuracy']:.1%} of {after['total']} values, against {before['accuracy']:.1%} before.")
    accepted = after.get("accepted")
    if accepted and accepted["total"]:
        error = f"{1 - accepted['accuracy']:.1%} of the {accepted['total']} values that were accepted unseen"
        print(f"Error rate: {error}, where at most {MAX_ERROR:.0%} was promised.")
    else:
        print("Error rate: none to measure, since no value was accepted unseen.")


def heading(text: str) -> None:
    print(f"\n{text}\n{'-' * len(text)}")


def start(command: str, captures: bool = False) -> subprocess.Popen[str]:
    print(f"$ axar {command}")
    arguments = [sys.executable, "-m", "axar.cli", *shlex.split(command)]
    return subprocess.Popen(arguments, cwd=FOLDER, stdout=subprocess.PIPE if captures else None, text=True)


def axar(command: str, captures: bool = False) -> str:
    process = start(command, captures)
    output, _ = process.communicate()
    # 1 says only that some of the documents failed. They count as wrong, and the loop can go on.
    if process.returncode not in (0, 1):
        sys.exit(process.returncode)
    return output


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=os.environ.get("AXAR_MODEL"), help="a real model, as provider:model")
    parser.add_argument("--by-hand", action="store_true", help="open the review page, and check the invoices yourself")
    parser.add_argument("--invoices", type=int, default=100, help="how many each month has")
    return parser.parse_args()


if __name__ == "__main__":
    main()
