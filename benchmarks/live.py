"""A live agent's day, beside the released commit's: python benchmarks/live.py. It needs git.

Each day is `select(100_000)`, and then `update` with as many rewards. A process plays two: the
first includes loading Numba and the compiled code, and the second decides from the first's rewards.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from released import RELEASED, ROOT, released_root

from agents import BetaThompson

TARGET = 0.1
ITEMS, RATES = 100_000, np.array([0.03, 0.031, 0.032, 0.033])


def days(available):
    """Each day's processor time, and a digest of its choices."""
    agent, generator = BetaThompson().start(arms=4, horizon=10**6, seed=0), np.random.default_rng(0)
    for luck in generator.random((2, ITEMS)):
        start = time.process_time()
        arms = agent.select(ITEMS, available=available)
        agent.update(arms, 1.0 * (luck < RATES[arms]))
        yield time.process_time() - start, hashlib.sha256(arms.tobytes()).hexdigest()


def days_of(root, cache, available=None):
    environment = {**os.environ, "PYTHONPATH": str(root), "NUMBA_CACHE_DIR": cache}
    command = [sys.executable, __file__, json.dumps(available)]
    return json.loads(subprocess.check_output(command, env=environment))


def compare():
    with released_root() as old, tempfile.TemporaryDirectory() as cache:
        before, uncached, now = (days_of(root, cache) for root in (old, ROOT, ROOT))
        among_some = days_of(ROOT, cache, available=[0, 1, 3])
    print(f"| Day | {RELEASED} | Now | Ratio (target: {TARGET}) |\n|---|---:|---:|---:|")
    for name, (then, choices), (seconds, same) in (
        ("The first ever, which compiles", before[0], uncached[0]),
        ("The first of a process", before[0], now[0]),
        ("A later one", before[1], now[1]),
    ):
        if same != choices:
            sys.exit(f"{name}: the choices differ from those of {RELEASED}")
        print(f"| {name} | {then:.1f} s | {seconds:.2f} s | {seconds / then:.3f} |")
    print(f"| A later one, among three of the four arms | | {among_some[1][0]:.2f} s | |")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(list(days(json.loads(sys.argv[1])))))
    else:
        compare()
