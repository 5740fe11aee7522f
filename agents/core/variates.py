"""Exact samplers that need rejection. Each turns 64 bits into one draw.

With `first_try`, a sampler raises in place of a second try. With no loop left in it, it can be
vectorised, and the caller repeats the few draws that failed. It raises only after all its work:
LLVM takes code behind a branch to be cheap for scalars, and so would not vectorise it for AVX2.
"""

import math
from typing import Any

import numpy as np

from agents.core.noise import log_of_fraction, normal, uniform, word
from agents.core.primitives import greater, lesser, select


def _gamma_proposal(bits: Any, d: Any, position: int, first_try: bool) -> Any:
    """One try of Marsaglia and Tsang (2000), with their names; 0 if it is rejected."""
    x, u = normal(word(bits, position)), uniform(word(bits, position + 1))
    t = x / np.sqrt(9 * d)
    v = (1 + t) * (1 + t) * (1 + t)
    # By the series of log(1 + t), this implies the full test, and misses few of its acceptances.
    accepted = (1 - u) * lesser(1.0, 1 + t) > 0.75 * d * (t * t) * (t * t)
    if not first_try:  # noqa: SIM102 (apart, the constant removes the branch)
        if not accepted and v > 0:
            accepted = log_of_fraction(u) < x * x / 2 + d * (1 - v + log_of_fraction(v))
    return select(accepted, d * v, 0.0)


def _gamma_parts(bits: Any, shape: Any, first_try: bool) -> tuple[Any, float]:
    """A gamma draw as g·exp(boost), so that the draw of a tiny shape does not underflow."""
    if first_try:  # g is then 0 if the try failed, as it does for any shape that is refused below
        d = greater(1.0, shape) - 1 / 3
        return select(shape >= 1, _gamma_proposal(bits, d, 1, True), 0.0), 0.0
    if not 0 <= shape < math.inf:
        raise ValueError("the shapes of a gamma or beta draw must be finite, and at least 0")
    d = (shape + 1 if shape < 1 else shape) - 1 / 3
    draw, position = 0.0, 1
    while draw <= 0:
        draw, position = float(_gamma_proposal(bits, d, position, False)), position + 2
    if shape >= 1:
        return draw, 0.0
    return draw, math.log(uniform(word(bits, 0))) / shape if shape > 0 else -math.inf


def gamma_variate(bits: Any, shape: float, first_try: bool = False) -> float:
    draw, boost = _gamma_parts(bits, shape, first_try)
    if first_try and draw <= 0:
        raise ArithmeticError
    return draw if boost == 0 else draw * math.exp(boost)


def beta_variate(bits: Any, a: float, b: float, first_try: bool = False) -> float:
    first, first_boost = _gamma_parts(word(bits, 0), a, first_try)
    second, second_boost = _gamma_parts(word(bits, 1), b, first_try)
    if first_try and min(first, second) <= 0:
        raise ArithmeticError
    if first_boost != 0 or second_boost != 0:
        second *= math.exp(min(second_boost - first_boost, 650.0))
    return first / (first + second)


def beta_variates(bits: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The same draws, for arrays: NumPy makes every first try."""
    (first, second), _ = _gamma_parts(word(bits, np.array([[0], [1]])), np.array([a, b]), True)
    draws = first / (first + second)
    for at in (first * second <= 0).nonzero()[0]:
        draws[at] = beta_variate(int(bits[at]), a[at], b[at])
    return draws


def binomial_variate(bits: Any, trials: float, p: float) -> float:
    """The number of successes, at a cost that is bounded however many the trials."""
    rare = min(p, 1 - p)
    if trials * rare < 10:
        count = _binomial_by_inversion(bits, trials, rare)
    else:
        count = _binomial_by_rejection(bits, trials, rare)
    return count if p <= 0.5 else trials - count


def _binomial_by_inversion(bits: Any, trials: float, p: float) -> float:
    left = uniform(bits)
    count = 0.0
    mass = math.exp(trials * math.log1p(-p))
    while left > mass > 0 and count < trials:
        left -= mass
        count += 1
        mass *= (trials - count + 1) * p / (count * (1 - p))
    return count


def _binomial_by_rejection(bits: Any, trials: float, p: float) -> float:
    """Hörmann's (1993) BTRS, with the paper's names for its constants."""
    deviation = math.sqrt(trials * p * (1 - p))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    position = 0
    while True:
        u, v = uniform(word(bits, position)) - 0.5, uniform(word(bits, position + 1))
        position += 2
        edge = 0.5 - abs(u)
        proposal = (2 * a / edge + b) * u + trials * p + 0.5
        if not 0 <= proposal < trials + 1:
            continue
        count = float(int(proposal))
        if edge >= 0.07 and v <= 0.92 - 4.2 / b:
            return count
        mode = float(int((trials + 1) * p))
        log_ratio = (
            math.lgamma(mode + 1)
            + math.lgamma(trials - mode + 1)
            - math.lgamma(count + 1)
            - math.lgamma(trials - count + 1)
            + (count - mode) * math.log(p / (1 - p))
        )
        if math.log(v * (2.83 + 5.1 / b) * deviation / (a / (edge * edge) + b)) <= log_ratio:
            return count


def poisson_variate(bits: Any, mean: float) -> float:
    """By inversion for a small mean, and else by Hörmann's (1993) PTRS, with his names."""
    if mean < 10:
        left, count, mass = uniform(bits), 0.0, math.exp(-mean)
        while left > mass > 0:
            left -= mass
            count += 1
            mass *= mean / count
        return count
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    position = 0
    while True:
        u, v = uniform(word(bits, position)) - 0.5, uniform(word(bits, position + 1))
        position += 2
        edge = 0.5 - abs(u)
        proposal = (2 * a / edge + b) * u + mean + 0.43
        if not 0 <= proposal < 2.0**62:
            continue
        count = float(int(proposal))
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)
        if math.log(height) <= _log_poisson_mass(count, mean):
            return count


def _log_poisson_mass(count: float, mean: float) -> float:
    if count < 1e4:
        return count * math.log(mean) - mean - math.lgamma(count + 1)
    # By Stirling's series, since the terms above cancel.
    deviance = count * math.log1p((count - mean) / mean) - (count - mean)
    return -deviance - math.log(2 * math.pi * count) / 2 - 1 / (12 * count)


def truncated_normal_variate(bits: Any, low: float, high: float) -> float:
    """A standard normal on [low, high], by Robert's (1995) proposals: quick even in a tail."""
    sign = -1.0 if high < 0 else 1.0
    low, high = min(sign * low, sign * high), max(sign * low, sign * high)
    peak = max(low, 0.0)
    rate = (peak + math.sqrt(peak * peak + 4)) / 2
    position = 0
    while True:
        proposal_bits = word(bits, position)
        if (high - low) * rate < 2:
            z = low + (high - low) * uniform(proposal_bits)
            log_acceptance = (peak - z) * (peak + z) / 2
        elif low > 0:
            z = low - math.log(uniform(proposal_bits)) / rate
            log_acceptance = -((z - rate) ** 2) / 2
        else:
            z = normal(proposal_bits)
            log_acceptance = 0.0
        if low <= z <= high and math.log(uniform(word(bits, position + 1))) <= log_acceptance:
            return sign * z
        position += 2
