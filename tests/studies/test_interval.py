import pytest

from ledger.studies.results import clopper_pearson


def test_the_ends_have_a_closed_form():
    assert clopper_pearson(0, 5) == (0.0, pytest.approx(1 - 0.025**0.2))
    assert clopper_pearson(1000, 1000) == (pytest.approx(0.025**0.001), 1.0)


def test_more_successes_than_attempts_are_refused():
    with pytest.raises(ValueError, match="4 of 3"):
        clopper_pearson(4, 3)


@pytest.mark.slow
def test_every_interval_up_to_50_attempts_agrees_with_scipy():
    from scipy.stats import binomtest

    cases = [(k, n) for n in range(1, 51) for k in range(n + 1)]
    for k, n in [*cases, (1, 1000), (500, 1000)]:
        expected = binomtest(k, n).proportion_ci(0.95, method="exact")
        assert clopper_pearson(k, n) == pytest.approx((expected.low, expected.high), abs=1e-10), (k, n)
