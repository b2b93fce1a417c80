"""Welch's test and intervals for shares, from counts alone. Importing scipy would double the
time of a small run."""

from math import exp, lgamma, log, log1p, sqrt
from typing import NamedTuple

Z_95 = 1.959963984540054


class Welch(NamedTuple):
    t: float | None = None
    df: float | None = None
    p: float | None = None

    @property
    def stars(self) -> str:
        return "" if self.p is None or self.p >= 0.05 else "*" if self.p >= 0.01 else "**"


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if whole and part is not None else None


def welch(ones_a: int, size_a: int, ones_b: int, size_b: int) -> Welch:
    """The two-sided test of mean(a) - mean(b) for two 0/1 vectors; empty where it is undefined."""
    if min(size_a, size_b) < 2:
        return Welch()
    a, b = _variance_of_mean(ones_a, size_a), _variance_of_mean(ones_b, size_b)
    if a + b == 0:
        return Welch()
    t = (ones_a / size_a - ones_b / size_b) / sqrt(a + b)
    df = (a + b) ** 2 / (a**2 / (size_a - 1) + b**2 / (size_b - 1))
    return Welch(t, df, _two_tails(t, df))


def wilson(ones: int, size: int) -> tuple[float | None, float | None]:
    """Wilson's 95% interval for a share, which stays honest near 0, near 1 and for few users."""
    if not size:
        return None, None
    centre = (ones + Z_95**2 / 2) / (size + Z_95**2)
    reach = Z_95 * sqrt(ones * (size - ones) / size + Z_95**2 / 4) / (size + Z_95**2)
    return centre - reach if ones else 0.0, centre + reach if ones < size else 1.0


def _variance_of_mean(ones: int, size: int) -> float:
    return ones * (size - ones) / (size**2 * (size - 1))


def _two_tails(t: float, df: float) -> float:
    """P(|T| > |t|): the regularised incomplete beta function I_x(df/2, 1/2), x = df/(df + t²)."""
    if t == 0:
        return 1.0
    a, b, odds = df / 2, 0.5, t * t / df
    x = 1 / (1 + odds)
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + b * log(odds) - (a + b) * log1p(odds))
    # The fraction converges quickly on one side of the mean; symmetry gives the other.
    if x < (a + 1) / (a + b + 2):
        return front / a / _beta_fraction(a, b, x)
    return 1 - front / b / _beta_fraction(b, a, odds * x)


def _beta_fraction(a: float, b: float, x: float) -> float:
    """1 + d1/(1 + d2/(1 + ...)) of DLMF 8.17.22, from a depth at which it has long settled."""
    value = 1.0
    for m in range(200, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        value = 1 + odd / (1 + even / value)
    return value
