import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from appusage_cli.core.retention.statistics import Welch, welch, wilson

samples = st.integers(2, 5000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@pytest.mark.filterwarnings("ignore:Precision loss")
@settings(max_examples=150)
@given(samples, samples)
@example((1, 2), (2, 2))
@example((5, 10), (10, 20))
@example((500_900, 1_000_000), (249_700, 500_000))
def test_welch_agrees_with_scipy(a, b):
    found = welch(*a, *b)
    if all(ones in (0, size) for ones, size in (a, b)):
        assert found == Welch()
    else:
        vectors = [(np.arange(size) < ones).astype(float) for ones, size in (a, b)]
        test = stats.ttest_ind(*vectors, equal_var=False)
        assert found == pytest.approx((test.statistic, test.df, test.pvalue), rel=1e-7, abs=1e-300)


def test_one_user_is_too_few_for_a_test():
    assert welch(3, 10, 1, 1) == welch(3, 10, 0, 0) == Welch(None, None, None)


@pytest.mark.parametrize(("p", "stars"), [(0.0099, "**"), (0.01, "*"), (0.05, ""), (None, "")])
def test_stars(p, stars):
    assert Welch(p=p).stars == stars


@given(samples)
def test_wilson_agrees_with_scipy(sample):
    assert wilson(*sample) == pytest.approx(stats.binomtest(*sample).proportion_ci(method="wilson"))
