"""The exact binomial confidence interval of Clopper and Pearson."""

from math import exp, fsum, lgamma, log, log1p

_TAIL = 0.025  # on each side, for 95%


def clopper_pearson(successes: int, attempts: int) -> tuple[float, float]:
    """Return the 95% interval for the chance of success, to 12 places, so that machines print the same digits."""
    if not 0 <= successes <= attempts:
        raise ValueError(f"{successes} of {attempts} is not a count of successes")
    return round(_lower(successes, attempts), 12), round(1 - _lower(attempts - successes, attempts), 12)


def _lower(k: int, n: int) -> float:
    """Find by bisection the chance at which k or more successes in n have the probability `_TAIL`."""
    if k == 0:
        return 0.0
    ways = [(i, lgamma(n + 1) - lgamma(i + 1) - lgamma(n - i + 1)) for i in range(k, n + 1)]
    low, high = 0.0, 1.0
    for _ in range(48):
        p = (low + high) / 2
        hit, miss = log(p), log1p(-p)
        if fsum(exp(count + i * hit + (n - i) * miss) for i, count in ways) < _TAIL:
            low = p
        else:
            high = p
    return (low + high) / 2
