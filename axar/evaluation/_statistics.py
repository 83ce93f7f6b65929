"""Intervals and tests in which the case is the unit, since the values of one case tend to go wrong together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

CHANCE = 0.05
_Z = NormalDist().inv_cdf(1 - CHANCE / 2)
# A few cases say little about how far their values move together. So this many more are assumed, in which all do.
_CAUTIOUS_CASES = 4
# Past this many cases that differ, the normal curve is as good as counting every outcome.
_MOST_COUNTED = 200
_RESOLUTION = 20


def share_interval(counts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    """Wilson's 95% interval for a share, from each case's right values and all its values.

    The sample's size is that of independent values which would vary as much as these cases do.
    """
    total = sum(size for _, size in counts)
    if not total:
        return 0.0, 1.0
    share = sum(right for right, _ in counts) / total
    # Each of these is one over a sample size.
    if_all_together = sum(size**2 for _, size in counts) / total**2
    seen = if_all_together
    if 0 < share < 1:
        seen = sum((right - share * size) ** 2 for right, size in counts) / total**2 / (share * (1 - share))
    blended = fmean([seen, if_all_together], weights=[len(counts) - 1, _CAUTIOUS_CASES])
    effective = max(blended, 1 / total)
    # A small sample may have missed the rare cases that go wrong as a whole, so further mistakes may all come that way.
    not_seen = max(0.0, if_all_together - effective) * share * (1 - share)
    ends = [share, *_wilson(share, effective), *_wilson(share, if_all_together, less=not_seen)]
    return max(0.0, min(ends)), min(1.0, max(ends))


def _wilson(share: float, weight: float, less: float = 0.0) -> tuple[float, float]:
    """The two values of p that are `_Z` deviations from `share`, if the variance is `weight * p * (1 - p) - less`."""
    spread = _Z**2 * weight
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(max(0.0, middle**2 - (share**2 + _Z**2 * less) / (1 + spread)))
    return middle - half, middle + half


def mean_interval(scores: Sequence[float]) -> tuple[float, float]:
    """A 95% interval for the mean of one score a case."""
    if all(0 <= score <= 1 for score in scores):
        return share_interval([(score, 1) for score in scores])
    if len(scores) < 2:
        return -math.inf, math.inf
    half = _student(len(scores) - 1) * stdev(scores) / math.sqrt(len(scores))
    return fmean(scores) - half, fmean(scores) + half


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t, by Fisher's series, which is within 1% from five degrees of freedom up."""
    if freedom < 5:
        return (12.706, 4.303, 3.182, 2.776)[freedom - 1]
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)


def paired_p_value(differences: Sequence[float]) -> float:
    """The chance of a total this far from zero, if each case's difference were as likely to have the other sign.

    For differences of one, this is McNemar's exact test.
    """
    changed = [difference for difference in differences if difference]
    if not changed:
        return 1.0
    if len(changed) > _MOST_COUNTED:
        return 2 * NormalDist().cdf(-abs(sum(changed)) / math.hypot(*changed))
    largest = max(map(abs, changed))
    are_small_and_whole = largest <= _RESOLUTION and all(change == int(change) for change in changed)
    scale = 1 if are_small_and_whole else _RESOLUTION / largest
    steps = [round(change * scale) for change in changed]
    # The chance of each sum of the steps that come out positive.
    chances = [1.0]
    for step in steps:
        padding = [0.0] * abs(step)
        chances = [(down + up) / 2 for down, up in zip(chances + padding, padding + chances, strict=True)]
    smaller_side = (sum(map(abs, steps)) - abs(sum(steps))) // 2
    return min(1.0, 2 * sum(chances[: smaller_side + 1]))


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values raised so that the chance of any false finding among them all stays at the stated one."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[at])
        adjusted[at] = min(1.0, highest)
    return adjusted
