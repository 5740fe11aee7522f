"""What the studies of an experiment's design share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from agents.core import checks
from gym_bandits.problems.problem import Problem
from gym_bandits.results.tables import Estimate
from gym_bandits.studies import study


def fixed_problem(name: str, env: Any) -> Problem:
    """The problem, if it has pulls to count and one best arm all through a run."""
    problem = study.bare_problem(env)
    if problem.change is not None:
        raise ValueError(
            f"{name} needs arms whose means stay fixed, got an env with {problem.change.brief()}"
        )
    if problem.dt:
        raise ValueError(
            f"{name} counts pulls, and the diffusion (dt={problem.dt:g}) has none; use Gaussian-v0"
        )
    return problem


def rate_of(events: np.ndarray) -> Estimate:
    """A share of runs. Its error allows half an event each way, so that it is never 0."""
    runs, count = len(events), int(np.count_nonzero(events))
    cautious = (count + 0.5) / (runs + 1)
    return Estimate(count / runs, math.sqrt(cautious * (1 - cautious) / runs))


def position(what: str, key: Any, names: Sequence[str]) -> int:
    """Where a name stands, or a number that is checked to be such a place."""
    if not isinstance(key, str):
        return checks.Number(0, len(names) - 1, whole=True)(what, key)
    if key not in names:
        raise ValueError(f"unknown {what} {checks.shown(key)}. {checks.suggestion(key, names)}")
    return names.index(key)


def require_one(names: Sequence[str]) -> None:
    if len(names) > 1:
        raise ValueError(
            f"this study holds {len(names)} designs; pick one first, as in study[{names[0]!r}] or "
            "study[0], or use to_frame()"
        )
