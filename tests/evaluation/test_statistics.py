import random
from itertools import product

import pytest
from scipy import stats

from axar.evaluation._statistics import holm, mean_interval, paired_p_value, share_interval


@pytest.mark.parametrize(("right", "total"), [(0, 1), (0, 10), (7, 10), (100, 100), (950, 1000)])
def test_with_one_value_a_case_the_interval_is_wilsons(right, total):
    counts = [(at < right, 1) for at in range(total)]
    assert share_interval(counts) == pytest.approx(tuple(stats.binomtest(right, total).proportion_ci(method="wilson")))


def test_values_that_always_go_wrong_together_count_as_one():
    assert share_interval([(50, 50)] * 8 + [(0, 50)] * 2) == pytest.approx(share_interval([(1, 1)] * 8 + [(0, 1)] * 2))


def test_values_that_go_wrong_apart_narrow_the_interval():
    low, high = share_interval([(9, 10)] * 100)
    wide_low, wide_high = share_interval([(1, 1)] * 90 + [(0, 1)] * 10)
    assert high - low < (wide_high - wide_low) * 0.7


@pytest.mark.parametrize("cases", [10, 30, 100])
def test_the_interval_covers_the_truth_when_some_cases_fail_whole(cases):
    rng = random.Random(cases)

    def case():
        size = rng.randint(1, 30)
        return 0 if rng.random() < 0.1 else sum(rng.random() < 0.95 for _ in range(size)), size

    intervals = [share_interval([case() for _ in range(cases)]) for _ in range(400)]
    assert sum(low <= 0.9 * 0.95 <= high for low, high in intervals) >= 0.92 * len(intervals)


@pytest.mark.parametrize("count", [2, 4, 6, 30])
def test_scores_outside_zero_to_one_get_students_interval(count):
    scores = [1 + at % 5 for at in range(count)]
    assert mean_interval(scores) == pytest.approx(tuple(stats.ttest_1samp(scores, 0).confidence_interval()), abs=0.02)


@pytest.mark.parametrize(("better", "worse"), [(5, 0), (6, 0), (3, 3), (4, 15), (130, 100)])
def test_differences_of_one_get_mcnemars_test(better, worse):
    exact = stats.binomtest(better, better + worse).pvalue
    tolerance = 0.01 if better + worse > 200 else 1e-12
    assert paired_p_value([1] * better + [-1] * worse + [0] * 9) == pytest.approx(exact, abs=tolerance)


@pytest.mark.parametrize("differences", [[3, 1, -2, 5, 1, 4], [0.5, 0.25, -0.25, 1.0], [500]])
def test_other_differences_get_the_test_of_all_signs(differences):
    totals = [abs(sum(signed)) for signed in product(*[(value, -value) for value in differences])]
    assert paired_p_value(differences) == sum(total >= abs(sum(differences)) for total in totals) / len(totals)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
