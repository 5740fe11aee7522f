"""The command train."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

import agents
import gym_bandits
from agents.core.files import replacing, writable_path
from gym_bandits.cli.env_options import EnvOptions
from gym_bandits.cli.options import Running, Showing
from gym_bandits.cli.parsing import app, number, taking
from gym_bandits.style import printable

_USUAL_FILE = Path("model.zip")


@app.command(cls=taking(EnvOptions, Running, Showing))
def train(
    context: Context,
    steps: int | None = number("Env steps to train for; by default up to two million."),
    out: Annotated[Path | None, Option(help="The model's file; by default model.zip.")] = None,
) -> None:
    """Train an agent with PPO, save it, and compare it with classical agents on fresh runs."""
    from gym_bandits.simulation.jobs import RUNS, Job
    from gym_bandits.simulation.scheduling import Compute

    bandit, running, showing = EnvOptions.of(context), Running.of(context), Showing.of(context)
    if out is None and _USUAL_FILE.exists():
        raise ValueError(f"{_USUAL_FILE} exists; name the file to write with --out")
    out = writable_path("--out", out or _USUAL_FILE)
    if out.suffix != ".zip":
        raise ValueError(f"--out must end in .zip, got {str(out)!r}")
    showing.keep_clear_of(bandit.data, out)
    # Whatever could stop the comparison is checked before the minutes of training.
    RUNS("runs", 1 if running.runs is None else running.runs)
    Compute(running.workers)
    env, rivals = bandit.make(), dict[str, Any]()
    coins = env.unwrapped.problem.setting.binary
    for rival in ("BetaGittins", "BetaThompson") if coins else ("Gittins", "Thompson"):
        try:
            job = Job(agents.parse(rival), env, 0)
        except ValueError as error:
            reason = printable(str(error))
            print(f"Warning: {rival} is left out of the comparison: {reason}", file=sys.stderr)
        else:
            rivals[job.name] = job.agent
    with running.options() as options:
        model = gym_bandits.sb3.train(env, steps, running.seed)
        with replacing(out) as file:
            model.save(file)
        options["seed"] += 1
        showing.show(gym_bandits.compare({out.name: model, **rivals}, env, **options))
