"""Optimisers that make new members out of several others: DE, GBO and CGO."""

import math

import numpy as np

from floodprone.arrays import FloatArray
from floodprone.tuning.optimiser import Optimiser


class DifferentialEvolution(Optimiser):
    """rand/1/bin. Storn & Price (1997), J. Glob. Optim. 11, 341-359."""

    SCALE, CROSSOVER = 0.5, 0.9

    def _propose(self) -> FloatArray:
        x = self.points
        a, b, c = x[self._others(3)]
        draws = self.rng.random(x.shape)
        # A row's lowest draw is in a random place, and makes sure that one coordinate crosses.
        crosses = draws <= draws.min(axis=1, keepdims=True, initial=1.0).clip(self.CROSSOVER)
        return np.where(crosses, a + self.SCALE * (b - c), x)


class GradientBased(Optimiser):
    """Ahmadianfar, Bozorg-Haddad & Chu (2020), Inf. Sci. 540, 131-159."""

    def _propose(self) -> FloatArray:
        x, best, rng, count = self.points, self.best, self.rng, self.population
        beta = 0.2 + (1 - self._progress() ** 3) ** 2
        alpha = abs(beta * math.sin(1.5 * math.pi + math.sin(1.5 * math.pi * beta)))
        rho_1, rho_2, f_1 = rng.uniform(-1, 1, (3, count, 1))
        rho_1, rho_2 = alpha * rho_1, alpha * rho_2
        a, b, c, d = x[self._others(4)]
        apart = a - b

        # The gradient search rule, drawn twice over along the first axis.
        r, normal = rng.random((8, 2, count, 1)), rng.standard_normal((3, 2, count, 1))
        epsilon = 0.005 * r[0, 0]
        delta = r[1] * np.abs((a + b + c + d) / 2 - 2 * x)
        step = rng.random(delta.shape) * np.abs(best - a + delta) / 2
        slope = 2 * step * x
        middle = x - normal[0] / 2 * slope / (x[self.losses.argmax()] - best + epsilon)
        span = (r[2] - r[3]) * middle + (r[2] * r[4] + r[3] * r[5]) * step
        gradient = normal[1] * rho_1 * slope / (span + epsilon)
        x_1 = x - gradient[0] + r[6, 0] * rho_2 * (best - x)
        x_2 = best - gradient[1] + r[6, 1] * rho_2 * apart
        gap = x_2 - x_1
        moved = r[7, 0] * (x_2 - r[7, 1] * gap) + (1 - r[7, 0]) * (x - rho_1 * gap)

        # The local escaping operator.
        escapes, from_best, plain, from_member = rng.random((4, count, 1)) < 0.5
        u_1, u_2, u_3 = np.where(plain, 1.0, rng.random((3, count, 1)) * [[[2]], [[1]], [[1]]])
        other = np.where(from_member, x[rng.permutation(count)], rng.random(x.shape))
        leap = f_1 * u_1 * best - f_1 * u_2 * other + normal[2, 0] * rho_1 / 2 * (u_3 * gap + u_2 * apart)
        return np.where(escapes & from_best, best, moved) + escapes * leap


class ChaosGame(Optimiser):
    """Talatahari & Azizi (2021), Artif. Intell. Rev. 54, 917-1004. Each member seeds four points."""

    @classmethod
    def iteration_cost(cls, population: int) -> int:
        return 4 * population

    def _propose(self) -> FloatArray:
        x, best, rng, count = self.points, self.best, self.rng, self.population
        group = _subsets(rng, count, count)
        mean = group @ x / group.sum(axis=1, keepdims=True)
        beta, gamma = 1 + (rng.random((2, 3, count, 1)) < 0.5)
        # The four forms of alpha, with their two coins thrown in: r, 2r, 1 or 1 + r, and 1 or r.
        form = rng.integers(8, size=(3, count, 1))
        scale, offset = np.array([[1.0, 1, 2, 2, 0, 1, 0, 1], [0, 0, 0, 0, 1, 1, 1, 0]])[:, form]
        seeds = rng.random((4, *x.shape))
        seeds[:3] *= scale
        seeds[:3] += offset
        for seed, (origin, towards, away) in enumerate([(x, best, mean), (best, x, mean), (mean, x, best)]):
            seeds[seed] *= beta[seed] * towards - gamma[seed] * away
            seeds[seed] += origin
        seeds[3] = x + seeds[3] * _subsets(rng, count, self.dimensions)
        return seeds.reshape(-1, self.dimensions)

    def _learn(self, points: FloatArray, losses: FloatArray) -> None:
        losses = np.concatenate([self.losses, losses])
        fittest = losses.argsort(kind="stable")[: self.population]
        self.points, self.losses = np.concatenate([self.points, points])[fittest], losses[fittest]


def _subsets(rng: np.random.Generator, count: int, size: int) -> FloatArray:
    """`count` rows of 0 and 1, each marking from one to all of `size` things, all numbers alike."""
    keys = rng.random((count, size))
    return (keys <= keys[np.arange(count), rng.integers(size, size=count), None]).astype(np.float64)
