"""Agents' speed with AVX2, beside a release's: python benchmarks/avx2.py [--native] [AGENT ...]

Each release has a worker, and the two take turns on the same seeded runs. The ratio is the median
of the turns', since a busy machine slows neighbouring turns alike. It needs git, and AVX2.
"""

import argparse
import json
import sys
import time

import gymnasium as gym
import numpy as np
from released import RELEASED, answer, workers_in_turn

import gym_bandits as gb

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
AGENTS = (
    *("BetaThompson", "AdaUCB", "KnowledgeGradient", "TopTwoThompson", "TrackAndStop", "IDS"),
    *("EpsilonGreedy", "UCB", "Thompson", "KLUCB", "EXP3", "SlidingWindow"),
)
ENV = "gym_bandits/TenArmedBernoulli-v0"


def serve():
    """Time each agent and number of runs on the input, with whichever release is on the path."""
    env = gym.make(ENV)
    for line in sys.stdin:
        start = time.process_time()
        agent, runs = json.loads(line)
        regrets = gb.evaluate(agent, env, runs, seed=0, workers=1).regrets
        print(json.dumps([time.process_time() - start, regrets.tolist()]), flush=True)


def timed(worker, agent, runs):
    return json.loads(answer(worker, json.dumps([agent, runs])))


def compared(workers, agent):
    """The best pulls a second of each worker, their ratio, and how many of their runs differ."""
    pilot = min(timed(worker, agent, 128)[0] for worker in workers * 2)  # which also compiles
    runs = 128 * max(1, round(0.1 / pilot))
    rounds = [[timed(worker, agent, runs) for worker in workers] for _ in range(21)]
    times = np.array([[seconds for seconds, _ in each] for each in rounds])
    (_, before), (_, now) = rounds[0]
    differ = np.count_nonzero(~np.isclose(before, now, 1e-9))
    rates = runs * gym.make(ENV).unwrapped.problem.horizon / times.min(axis=0)
    return rates, np.median(times[:, 0] / times[:, 1]), f"{differ} of {runs:,}"


def main(agents, native):
    from run import row  # which the release's worker could not import

    with workers_in_turn([__file__, "--serve"], {} if native else AVX2) as workers:
        row("Agent", "Million pulls a second", f"In {RELEASED}", "Ratio", "Runs that differ")
        for agent in agents:
            (before, now), ratio, differ = compared(workers, agent)
            rates = (f"{rate / 1e6:.3g}" for rate in (now, before))
            row(f"`{agent}`", *rates, f"{ratio:.2f}×", differ)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", default=AGENTS, metavar="AGENT")
    parser.add_argument("--native", action="store_true", help="use all that the processor has")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve()
    else:
        main(options.agents, options.native)
