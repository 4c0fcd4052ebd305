"""Two Gaussians over one attribute's sparseness values, fitted by EM."""

import math

import numpy as np

from streamdet.detection.runtime.arrays import Doubles, total
from streamdet.detection.runtime.jit import inlined, kernel

WEIGHT, MEAN, VARIANCE = range(3)
_SETTLED = 1e-4


@kernel
def fit_mixture(values: Doubles, iterations: int) -> Doubles:
    """Rows (weight, mean, variance) of the dense component, then of the sparse one.

    EM starts from the values on either side of the mean, so the fit needs no seed. The sparse
    component has no weight when all values are equal.
    """
    mixture = np.zeros((2, 3))
    mean = total(values) / len(values)
    sparse = np.empty(len(values))
    variance = 0.0
    for i in range(len(values)):
        sparse[i] = values[i] > mean
        variance += (values[i] - mean) ** 2 / len(values)
    if not 0 < total(sparse) < len(values):
        mixture[0, WEIGHT], mixture[0, MEAN] = 1.0, mean
        return mixture
    for _ in range(iterations):
        _maximise(values, sparse, 1e-6 * variance, mixture)
        constant, linear, square = log_odds_terms(mixture)
        moved = 0.0
        for i in range(len(values)):
            offset = values[i] - mixture[0, MEAN]
            share = 1 / (1 + math.exp(-(constant + offset * (linear + offset * square))))
            moved += abs(share - sparse[i])
            sparse[i] = share
        if moved < _SETTLED * len(values):
            break
    if mixture[0, MEAN] > mixture[1, MEAN]:
        for part in range(3):
            mixture[0, part], mixture[1, part] = mixture[1, part], mixture[0, part]
    return mixture


@inlined
def log_odds_terms(mixture: Doubles) -> tuple[float, float, float]:
    """The log odds of the second component, as a polynomial in (value - the first's mean)."""
    gap = mixture[1, MEAN] - mixture[0, MEAN]
    first, second = mixture[0, VARIANCE], mixture[1, VARIANCE]
    prior = math.log(mixture[1, WEIGHT] / mixture[0, WEIGHT]) + 0.5 * math.log(first / second)
    return prior - gap * gap / (2 * second), gap / second, 0.5 / first - 0.5 / second


@kernel
def sparse_from(mixture: Doubles) -> float:
    """The value above the dense mean from which the sparse component is the likelier."""
    if mixture[1, WEIGHT] == 0:
        return math.inf
    constant, linear, square = log_odds_terms(mixture)
    if constant >= 0:
        return float(mixture[0, MEAN])
    discriminant = linear * linear - 4 * square * constant
    if discriminant < 0:
        return math.inf
    return float(mixture[0, MEAN] - 2 * constant / (linear + math.sqrt(discriminant)))


@inlined
def _maximise(values: Doubles, sparse: Doubles, least_variance: float, mixture: Doubles) -> None:
    for component in range(2):
        weight, mean, variance = 1e-12, 0.0, 0.0
        for i in range(len(values)):
            share = sparse[i] if component else 1 - sparse[i]
            weight += share
            mean += share * values[i]
        mean /= weight
        for i in range(len(values)):
            share = sparse[i] if component else 1 - sparse[i]
            variance += share * (values[i] - mean) ** 2
        mixture[component, WEIGHT] = weight / len(values)
        mixture[component, MEAN] = mean
        mixture[component, VARIANCE] = variance / weight + least_variance
