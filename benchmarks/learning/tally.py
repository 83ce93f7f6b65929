"""Learning from some receipts, and counting how the others fare."""

from collections import Counter

from axar import learn, run_batch, using
from axar.evaluation._values import key
from benchmarks.learning.receipts import FIELDS, label_of

HEADING = "| | Values | Model alone | Right | Accepted | Wrong among those |\n|---|---|---|---|---|---|"


def tried(reader, labelled, new, max_error):
    learned = learn(reader, [(receipt["layout"], label_of(receipt)) for receipt in labelled], max_error)
    return learned, *counted(learned, reader, [receipt["layout"] for receipt in new], labelled, new)


def counted(learned, reader, inputs, labelled, new, **options):
    """Counts of the values of the `new` receipts: all of them, and those from shops that are in no label."""
    with using(learned):
        batch = run_batch(reader, inputs, **options)
    shops = {key(label_of(receipt)["company"]) for receipt in labelled}
    everywhere = Counter()
    unknown_shops = Counter()
    for receipt, row in zip(new, batch, strict=True):
        counts = counts_of(row, label_of(receipt))
        everywhere += counts
        if key(label_of(receipt)["company"]) not in shops:
            unknown_shops += counts
    return everywhere, unknown_shops


def counts_of(row, label):
    counts = Counter(values=len(FIELDS))
    for field in FIELDS if row.error is None else ():
        is_right = key(getattr(row.output, field)) == key(label[field])
        changed = next((warning for warning in row.warnings if warning.startswith(f"{field}: the second")), None)
        alone = changed.partition('replaced "')[2].partition('" with ')[0] if changed else getattr(row.output, field)
        is_accepted = field not in row.doubtful
        counts["alone"] += key(alone) == key(label[field])
        counts["right"] += is_right
        counts["accepted"] += is_accepted
        counts["wrong"] += is_accepted and not is_right
    return counts


def line(name, counts):
    alone, right, accepted = (counts[each] / counts["values"] for each in ("alone", "right", "accepted"))
    wrong = f"{counts['wrong'] / counts['accepted']:.1%}" if counts["accepted"] else "-"
    return f"| {name} | {counts['values']:,} | {alone:.1%} | {right:.1%} | {accepted:.1%} | {wrong} |"
