"""The regrets on the linear problem of Russo and Van Roy (2018)."""

import math

import gymnasium

from agents import MOSS, UCB, Greedy, LaiUCB, Linear, LinUCB, Policy, SquareCB, Thompson
from gym_bandits.envs import NAMESPACE
from gym_bandits.results import plots
from gym_bandits.studies.reproduction.claims import Claim, Figure, Lab

_PRIOR_VARIANCE = 10
NOTES = (
    "Each row is an agent's regret on Linear-v0 with prior_variance=10, which is the problem of",
    "Russo and Van Roy (2018), with ridge=0.1 and the noise's variance known. The stated values",
    "are not from their paper, but from a separate simulation of the same formulas. A row agrees",
    "if the two are within three standard errors of their difference.",
)


def _knowing(policy: Policy) -> Policy:
    return Linear(policy, ridge=1 / _PRIOR_VARIANCE, estimate_variance=False)


_TABLE = {
    "Linear(LaiUCB())": (_knowing(LaiUCB()), 28.22, 0.28),
    "Linear(MOSS())": (_knowing(MOSS()), 31.98, 0.37),
    "Linear(UCB(a=2))": (_knowing(UCB(a=2)), 36.25, 0.20),
    "Linear(Thompson())": (_knowing(Thompson()), 37.59, 0.25),
    "LinUCB(1)": (LinUCB(1, ridge=1 / _PRIOR_VARIANCE), 49.1, 1.4),
    "Linear(SquareCB())": (_knowing(SquareCB()), 97.95, 0.53),
    "Linear(Greedy())": (_knowing(Greedy()), 260, 4),
}


def linear_table(lab: Lab) -> Figure:
    env = gymnasium.make(f"{NAMESPACE}/Linear-v0", prior_variance=_PRIOR_VARIANCE)
    found = lab.compare({name: policy for name, (policy, *_) in _TABLE.items()}, env)
    (ax,) = plots.panels(1, 1)
    plots.name_panel(found.plot(ax), "30 arms, linear in five features")
    records, claims = [], []
    for name, (policy, stated, error) in _TABLE.items():
        ours = found[name].estimate
        records.append({**found[name].record(), "spelling": repr(policy), "stated": stated})
        claims.append(Claim("linear", name, "=", stated, ours, 3 * math.hypot(error, ours.stderr)))
    return Figure(ax, records, claims)
