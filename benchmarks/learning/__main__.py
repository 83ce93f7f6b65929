"""What `learn` achieves on receipts that it has not learned from.

python -m benchmarks.learning curve       10, 25, 50 and 100 labels, with a stand-in model
python -m benchmarks.learning promise     how often the promise holds, over 50 random splits
python -m benchmarks.learning recorded    SmolLM2-360M's recorded answers, each tenth after learning from the rest
python -m benchmarks.learning cost        CPU time, for more labels and longer texts
python -m benchmarks.learning real --model direct:smol --api-base URL    a real model, on scans
"""

import argparse
import random
import time
from collections import Counter
from functools import partial
from statistics import median

from axar import Document, extractor, learn, using
from axar.middleware import Cache
from benchmarks.learning.receipts import DATA, label_of, reader_for, receipts, small_model, stand_in
from benchmarks.learning.tally import HEADING, counted, line, tried
from tests.support.papers import Contract, Fallible, contract


def split(seed, labelled):
    shuffled = receipts()
    random.Random(seed).shuffle(shuffled)
    return reader_for(stand_in(shuffled, seed)), shuffled[:labelled], shuffled[100:]


def curve(arguments):
    print(HEADING)
    for count in (10, 25, 50, 100):
        everywhere = Counter()
        unknown_shops = Counter()
        for seed in range(5):
            _, counts, unknown = tried(*split(seed, count), 0.02)
            everywhere += counts
            unknown_shops += unknown
        print(line(f"{count} labels", everywhere))
    print(line("100 labels, shops that are in no label", unknown_shops))


def promise(arguments):
    total = Counter()
    shares = []
    for seed in range(50):
        _, counts, _ = tried(*split(seed, 100), 0.02)
        total += counts
        total["held"] += counts["wrong"] <= 0.02 * counts["accepted"]
        total["worse than alone"] += counts["right"] < counts["alone"]
        shares.append(counts["accepted"] / counts["values"])
    print(HEADING, line("50 splits", total), sep="\n")
    print(f"The promise held in {total['held']}; {total['worse than alone']} were worse than the model alone.")
    print(
        f"Accepted: least {min(shares):.0%}, median {median(shares):.0%}; below 80% in {sum(s < 0.8 for s in shares)}."
    )


def recorded(arguments):
    model, answered = small_model(receipts())
    everywhere = Counter()
    unknown_shops = Counter()
    for fold in range(10):
        labelled = [receipt for number, receipt in enumerate(answered) if number % 10 != fold]
        _, counts, unknown = tried(reader_for(model), labelled, answered[fold::10], 0.05)
        everywhere += counts
        unknown_shops += unknown
    print(HEADING, line("Recorded answers", everywhere), line("Shops that are in no label", unknown_shops), sep="\n")


def cost(arguments):
    for count in (10, 100):
        reader, labelled, new = split(0, count)
        pairs = [(receipt["layout"], label_of(receipt)) for receipt in labelled]
        timed(f"{count} receipts", reader, pairs, [receipt["layout"] for receipt in new])
    for count, paragraphs in [(100, 4), (1000, 4), (100, 50)]:
        chance = random.Random(0)
        papers = [contract(chance, paragraphs) for _ in range(count + 50)]
        words = sum(len(text.split()) for text, _, _ in papers) // len(papers)
        pairs = [(text, label) for text, label, _ in papers[:count]]
        reader = extractor(Contract, Fallible(papers, 1 / 7))
        timed(f"{count} contracts of {words} words", reader, pairs, [text for text, _, _ in papers[count:]])


def timed(name, reader, pairs, texts):
    """The model answers at once, so this is axar's own CPU time. Learning's includes the run of each document."""
    started = time.process_time()
    learned = learn(reader, pairs)
    learning = time.process_time() - started
    seconds = []
    for middleware in ([], [learned]):
        started = time.process_time()
        with using(*middleware):
            for text in texts:
                reader.run(text)
        seconds.append((time.process_time() - started) / len(texts))
    print(f"| {name} | {learning:.1f} s | {1000 * (seconds[1] - seconds[0]):.1f} ms |")


def real(arguments):
    """It learns from transcribed receipts that have a recorded answer and no scan, and is tried on the 50 scans."""
    scanned = [receipt for receipt in receipts() if scan_of(receipt).exists()]
    recording, answered = small_model(receipts())
    labelled = [receipt for receipt in answered if receipt not in scanned]
    reader = reader_for(arguments.model, api_base=arguments.api_base, temperature=0, max_tokens=200, timeout=1800)
    options = {"concurrency": arguments.concurrency, "checkpoint": arguments.checkpoint, "progress": True}
    pairs = [(receipt["layout"], label_of(receipt)) for receipt in labelled]
    teacher = reader_for(recording) if arguments.recorded else reader
    learned = learn(teacher, pairs, 0.05, example_tokens=arguments.example_tokens, **options)
    print(learned, HEADING, sep="\n\n", flush=True)
    scans = [partial(Document.load, scan_of(receipt)) for receipt in scanned]
    # A change to the second reader makes the checkpoint's rows stale, and leaves the model's replies as good as ever.
    with using(Cache(f"{arguments.checkpoint}.replies")):
        everywhere, unknown_shops = counted(learned, reader, scans, labelled, scanned, **options)
    print(line("From the scans", everywhere), line("Shops that are in no label", unknown_shops), sep="\n")


def scan_of(receipt):
    return DATA / "scans" / f"{receipt['id']}.jpg"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (curve, promise, recorded, cost, real)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--model")
    parser.add_argument("--api-base")
    parser.add_argument("--recorded", action="store_true", help="learn from recorded answers, and ask only about scans")
    parser.add_argument("--concurrency", type=int, default=1, help="as many as the server has slots")
    parser.add_argument("--checkpoint", default="learning.db", help="lets the real model's run resume")
    parser.add_argument("--example-tokens", type=int, default=500, help="500 has room for about one receipt")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
