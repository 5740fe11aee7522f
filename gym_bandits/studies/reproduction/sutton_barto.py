"""Chapter 2 of Sutton and Barto's "Reinforcement Learning: An Introduction" (2018)."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import gymnasium
import numpy as np

from agents import UCB, ActionValue, GradientBandit, Policy
from gym_bandits.envs import NAMESPACE
from gym_bandits.results import plots
from gym_bandits.results.comparison import Comparison
from gym_bandits.results.result import Result, mean_of
from gym_bandits.results.tables import Estimate, Row
from gym_bandits.studies.reproduction.claims import Claim, Figure, Lab, difference

_STEPS = 1000
_EVERY_STEP = range(1, _STEPS + 1)
_REWARD, _BEST_ARM = Comparison.plot_reward, Comparison.plot_best_arm
NOTES = (
    "A check agrees if the computed value (± its standard error) misses the stated one by no more",
    "than the allowance: three standard errors, plus 0.05 where the book gives a round figure.",
    "Where the book says that one method beats another, their difference must be at most 0.",
)


def _env(name: str = "TenArmed-v0", **arguments: Any) -> Any:
    return gymnasium.make(f"{NAMESPACE}/{name}", **arguments)


def _ucb(c: float) -> Policy:
    """The book's bonus, c·√(log t/n), on arms of unit variance."""
    return UCB(a=c * c)


def _optimistic(initial_value: float) -> Policy:
    return ActionValue(0, 0.1, initial_value)


def _figure(found: Comparison, title: str, draw: list[Any], claims: list[Claim]) -> Figure:
    panels = plots.panels(len(draw), 1)
    for ax, plot in zip(panels, draw, strict=True):
        plot(found, ax)
    panels[0].set_title(title, loc="left", fontsize="medium")
    records: list[Row] = []
    for name, result in found.items():
        curve = result.curve
        rewards = np.diff(curve.reward, prepend=0) / np.diff(curve.time, prepend=0)
        for step, reward, rate in zip(curve.time, rewards, curve.best_arm_rate, strict=True):
            record = {"agent": name, "step": int(step), "reward": float(reward)}
            records.append(record | {"best_arm_rate": float(rate)})
    return Figure(panels[0], records, claims)


def _last_rate(result: Result) -> Estimate:
    rate = float(result.curve.best_arm_rate[-1])
    return Estimate(rate, math.sqrt(rate * (1 - rate) / result.runs))


def _reward_per_step(result: Result) -> Estimate:
    return mean_of(result.rewards / _STEPS)


def _roughly(place: str, statement: str, claimed: float, ours: Estimate) -> Claim:
    return Claim(place, statement, "=", claimed, ours, 0.05 + 3 * ours.stderr)


def _beats(place: str, found: Comparison, better: str, worse: str) -> Claim:
    statement = f"Regret of {better}, minus that of {worse}"
    return Claim(place, statement, "<=", 0, found.difference(better, worse), 0)


def epsilon_greedy(lab: Lab) -> Figure:
    named = {"ε = 0.1": ActionValue(0.1), "ε = 0.01": ActionValue(0.01), "greedy": ActionValue(0)}
    found, place = lab.compare(named, _env(), _EVERY_STEP), "Figure 2.2"
    greedy, rate = found["greedy"], _last_rate(found["ε = 0.1"])
    claims = [
        _roughly(place, "Greedy's reward per step", 1, _reward_per_step(greedy)),
        _roughly(
            place, "Greedy's share of runs that end on the best arm", 1 / 3, _last_rate(greedy)
        ),
        Claim(place, "The same share for ε = 0.1", "<=", 0.91, rate, 3 * rate.stderr),
        _beats(place, found, "ε = 0.1", "ε = 0.01"),
        _beats(place, found, "ε = 0.01", "greedy"),
    ]
    return _figure(found, f"{place}: ε-greedy, with sample averages", [_REWARD, _BEST_ARM], claims)


def optimistic_start(lab: Lab) -> Figure:
    named = {"Q₁ = 5, ε = 0": _optimistic(5), "Q₁ = 0, ε = 0.1": ActionValue(0.1, 0.1)}
    found, place = lab.compare(named, _env(), _EVERY_STEP), "Figure 2.3"
    optimist, realist = map(_last_rate, found.results)
    statement = "Share of runs that end on the best arm with Q₁ = 0, minus that with Q₁ = 5"
    claims = [Claim(place, statement, "<=", 0, difference(realist, optimist), 0)]
    return _figure(found, f"{place}: an optimistic start, with α = 0.1", [_BEST_ARM], claims)


def upper_confidence(lab: Lab) -> Figure:
    named = {"UCB with c = 2": _ucb(2), "ε = 0.1": ActionValue(0.1)}
    found, place = lab.compare(named, _env(), _EVERY_STEP), "Figure 2.4"
    claims = [_beats(place, found, *named)]
    return _figure(found, f"{place}: UCB against ε-greedy", [_REWARD], claims)


def gradient(lab: Lab) -> Figure:
    named = {
        f"α = {step} {word} baseline": GradientBandit(step, baseline)
        for word, baseline in (("with", True), ("without", False))
        for step in (0.1, 0.4)
    }
    found, place = lab.compare(named, _env(prior="NormalPrior(mean=4)"), _EVERY_STEP), "Figure 2.5"
    claims = [
        _beats(place, found, f"α = {step} with baseline", f"α = {step} without baseline")
        for step in (0.1, 0.4)
    ]
    return _figure(found, f"{place}: the gradient bandit, with means near 4", [_BEST_ARM], claims)


# Each method, and the powers of two that its parameter takes.
_METHODS: dict[str, tuple[Callable[[float], Policy], range]] = {
    "ε-greedy (ε)": (ActionValue, range(-7, -1)),
    "gradient bandit (α)": (GradientBandit, range(-5, 3)),
    "UCB (c)": (_ucb, range(-4, 3)),
    "optimistic greedy, α = 0.1 (Q₁)": (_optimistic, range(-2, 3)),
}


def parameter_study(lab: Lab) -> Figure:
    (ax,), place = plots.panels(1, 1), "Figure 2.6"
    records: list[Row] = []
    best: dict[str, Result] = {}
    for method, (make, powers) in _METHODS.items():
        values = [2.0**power for power in powers]
        results = lab.compare({str(value): make(value) for value in values}, _env()).results
        rewards = list(map(_reward_per_step, results))
        plots.banded_line(ax, values, rewards, method)
        records += [
            {"method": method, "parameter": value, "reward": reward, "stderr": stderr}
            for value, (reward, stderr) in zip(values, rewards, strict=True)
        ]
        best[method] = min(results, key=lambda result: result.regret)
    ticks = [2.0**power for power in range(-7, 3)]
    ax.set_xscale("log", base=2)
    ax.set_xticks(ticks, [str(Fraction(tick)) for tick in ticks])
    plots.finish(ax, "ε, α, c or Q₁", "mean reward over 1,000 steps", f"{place}: a parameter study")
    ucb, rival = best.pop("UCB (c)"), min(best.values(), key=lambda result: result.regret)
    statement = "Regret of UCB at its best, minus that of the best other method"
    claim = Claim(place, statement, "<=", 0, mean_of(ucb.regrets - rival.regrets), 0)
    return Figure(ax, records, [claim])


def random_walk(lab: Lab) -> Figure:
    named = {"α = 0.1": ActionValue(0.1, 0.1), "sample averages": ActionValue(0.1)}
    found, place = lab.compare(named, _env("Restless-v0"), range(20, 10_001, 20)), "Exercise 2.5"
    claims = [_beats(place, found, *named)]
    return _figure(found, f"{place}: means that wander, with ε = 0.1", [_REWARD, _BEST_ARM], claims)


FIGURES = {
    "figure2_2_epsilon_greedy": epsilon_greedy,
    "figure2_3_optimistic_start": optimistic_start,
    "figure2_4_ucb": upper_confidence,
    "figure2_5_gradient_bandit": gradient,
    "figure2_6_parameter_study": parameter_study,
    "exercise2_5_random_walk": random_walk,
}
