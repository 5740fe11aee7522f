"""The regrets on problem 1 of L. Besson's thesis (2019, chapter 6), which is `Switching-v0`."""

import gymnasium

from agents import CUSUM, GLR, KLUCB, BetaThompson, Discounted, Restarting, SlidingWindow
from gym_bandits.envs import NAMESPACE
from gym_bandits.results import plots
from gym_bandits.studies.reproduction.claims import Claim, Figure, Lab

_TABLE = {
    "KL-UCB": (KLUCB(), 270),
    "Thompson sampling": (BetaThompson(), 493),
    "KL-UCB, window of 206": (SlidingWindow(KLUCB(), 206), 177),
    "KL-UCB, discount 0.993": (Discounted(KLUCB(), 0.993), 1456),
    "KL-UCB with CUSUM": (Restarting(KLUCB(), CUSUM(changes=4)), 148),
    "KL-UCB with GLR": (Restarting(KLUCB(), GLR(changes=4)), 74),
}
_SHARE_ALLOWED = 0.05
NOTES = (
    "Each row is an agent's regret on Switching-v0. It agrees if ours misses the thesis's by no",
    "more than the allowance: 5% for the thesis's own sampling error, plus three standard errors.",
    "The change detectors, CUSUM and GLR, are both set to expect four changes.",
    "Two rows are expected to differ. With a discount, the thesis's figure is seven times ours,",
    "which a separate simulator confirms. With GLR, the thesis's own appendix has 41 to 53.",
)


def switching(lab: Lab) -> Figure:
    named = {name: policy for name, (policy, _) in _TABLE.items()}
    found = lab.compare(named, gymnasium.make(f"{NAMESPACE}/Switching-v0"))
    (ax,) = plots.panels(1, 1)
    plots.name_panel(found.plot(ax), "Besson's problem 1")
    records, claims = [], []
    for name, (policy, stated) in _TABLE.items():
        ours = found[name].estimate
        records.append({**found[name].record(), "spelling": repr(policy), "thesis": stated})
        allowance = _SHARE_ALLOWED * stated + 3 * ours.stderr
        claims.append(Claim("thesis", name, "=", stated, ours, allowance))
    return Figure(ax, records, claims)
