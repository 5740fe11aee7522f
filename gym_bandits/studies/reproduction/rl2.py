"""The table of Bernoulli bandits in Duan et al. (2016, RL²) and Mishra et al. (2018, SNAIL)."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium

from agents import BetaGittins, BetaThompson
from agents.core.files import replacing
from gym_bandits.envs import NAMESPACE
from gym_bandits.results import plots
from gym_bandits.results.comparison import Comparison
from gym_bandits.results.result import Result, mean_of
from gym_bandits.results.tables import Estimate, Row, Table, flattened
from gym_bandits.studies.reproduction.claims import Claim, Claims, Figure, Lab

_THEIRS = ("RL²", "SNAIL", "their Gittins")
# Their mean total rewards, by pulls and arms, each over 1,000 problems and to one decimal.
_PUBLISHED = {
    (10, 5): (6.7, 6.6, 6.6),
    (10, 10): (6.7, 6.7, 6.6),
    (10, 50): (6.8, 6.7, 6.5),
    (100, 5): (78.7, 79.1, 78.3),
    (100, 10): (83.5, 83.5, 82.8),
    (100, 50): (84.9, 85.1, 85.2),
    (500, 5): (401.6, 408.1, 405.8),
    (500, 10): (432.5, 432.4, 437.8),
    (500, 50): (438.9, 442.6, 463.7),
}
_THEIR_RUNS, _THEIR_ROUNDING = 1000, 0.05
_CLASSICAL = {repr(each): each for each in (BetaGittins(0.99), BetaGittins(), BetaThompson())}
_LIKE_THEIRS, _STRONGEST, _ = _CLASSICAL
_LEARNED = "ArmPolicy"
NOTES = (
    "A claim agrees if our value is within its allowance of it, or on the right side of a bound.",
    "The allowance is 0.05 for the papers' one decimal, plus three standard errors of the",
    "difference between their 1,000 problems and ours.",
)
Trainer = Callable[[Any, int], tuple[Any, float]]


@dataclass(frozen=True, repr=False)
class Benchmark(Claims):
    """The claims, which print below the table that they are about."""

    rewards: Table = field(kw_only=True)

    def __repr__(self) -> str:
        return f"{self.rewards.text()}\n\n{super().__repr__()}"

    def _repr_html_(self) -> str:
        return self.rewards.html() + super()._repr_html_()


def trainer(folder: Path, announce: Callable[[Path], object]) -> Trainer:
    """Trains a model and keeps it in the folder. Gives the model and its seconds of CPU time."""
    from gym_bandits.sb3 import train

    def trained(env: Any, seed: int) -> tuple[Any, float]:
        problem, start = env.unwrapped.problem, time.process_time()
        model, path = train(env, seed=seed), f"rl2_n{problem.horizon}_k{len(problem.arms)}.zip"
        with replacing(folder / path) as file:
            model.save(file)
        announce(folder / path)
        return model, time.process_time() - start

    return trained


def _best_possible(pulls: int, arms: int) -> float:
    """The expected reward of the best arm. Less the regret, it is a far less noisy reward."""
    return pulls * arms / (arms + 1)


def _reward(result: Result) -> Estimate:
    best = _best_possible(int(result.problem.horizon), len(result.problem.arms))
    return Estimate(best - result.regret, result.stderr)


def _claims(cell: tuple[int, int], found: Comparison) -> list[Claim]:
    *learned, gittins = _PUBLISHED[cell]
    place, ours = "N = {}, K = {}".format(*cell), found[_LIKE_THEIRS]
    their_error = ours.rewards.std() / math.sqrt(_THEIR_RUNS)
    allowance = _THEIR_ROUNDING + 3 * math.hypot(their_error, ours.stderr)
    claims = [Claim("RL²", f"{place}: Gittins's reward", "=", gittins, _reward(ours), allowance)]
    if _LEARNED in found:
        reward = _reward(found[_LEARNED])
        lag = Estimate(max(learned) - reward.value, reward.stderr)
        statement = f"{place}: the better published reward, minus {_LEARNED}'s"
        claims.append(Claim("RL², SNAIL", statement, "<=", 0, lag, allowance))
    return claims


def benchmark(lab: Lab, train: Trainer | None = None) -> Figure:
    rows, claims, found = [], [], {}
    for cell, published in _PUBLISHED.items():
        pulls, arms = cell
        env = gymnasium.make(
            f"{NAMESPACE}/SubGaussian-v0", prior=f"UniformPrior({arms})", horizon=pulls
        )
        record: Row = {"N": pulls, "K": arms, **dict(zip(_THEIRS, published, strict=True))}
        named: dict[str, Any] = dict(_CLASSICAL)
        if train:
            named[_LEARNED], seconds = train(env, lab.seed)
            record["training seconds"] = round(seconds)
        # Training plays the runs of the seed itself.
        found[cell] = lab._replace(seed=lab.seed + 1).compare(named, env)
        measured = {name: _reward(result) for name, result in found[cell].items()}
        if train:
            lag = mean_of(found[cell][_LEARNED].regrets - found[cell][_STRONGEST].regrets)
            measured[f"% below {_STRONGEST}"] = lag.scaled(100 / measured[_STRONGEST].value)
        rows.append(record | measured)
        claims += _claims(cell, found[cell])
    title = "Mean total reward of N pulls, on K Bernoulli arms with uniform means"
    notes = [f"{', '.join(_THEIRS)}: as published. The rest: computed now, ± one standard error."]
    records = [flattened(row, " stderr") for row in rows]
    return Figure(_plot(found), records, claims, table=Table(title, rows, notes))


def _plot(found: dict[tuple[int, int], Comparison]) -> Any:
    horizons = sorted({pulls for pulls, _ in found})
    panels = plots.panels(len(horizons), 1)
    for ax, pulls in zip(panels, horizons, strict=True):
        counts = [arms for each, arms in found if each == pulls]
        for name in found[pulls, counts[0]]:
            plots.banded_line(ax, counts, (found[pulls, k][name].estimate for k in counts), name)
        for place, (name, marker) in enumerate(zip(_THEIRS, "ox+", strict=True)):
            regrets = [_best_possible(pulls, k) - _PUBLISHED[pulls, k][place] for k in counts]
            ax.plot(counts, regrets, f"k{marker}", fillstyle="none", label=name)
        ax.set_xscale("log")
        ax.set_xticks(counts, map(str, counts))
        ax.minorticks_off()
        plots.finish(ax, "arms, K", "regret", f"N = {pulls} pulls", legend=ax is panels[0])
    return panels[0]
