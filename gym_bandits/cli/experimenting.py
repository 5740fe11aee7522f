"""The commands that design an experiment: power and identify."""

from typing import Any

from typer import Context

from gym_bandits.cli.env_options import EnvOptions
from gym_bandits.cli.options import ON_AN_ENV, Spellings, policies_for, show_study
from gym_bandits.cli.parsing import app, given, number, option


@app.command(cls=ON_AN_ENV)
def power(
    context: Context,
    spellings: Spellings,
    alpha: float = number("The one-sided type I error to aim for.", default=0.05),
    control: str | None = option("The control arm's name or number; by default 0."),
    target_power: float | None = number(
        "Find the smallest trial with this power, at a true type I error of --alpha."
    ),
    max_horizon: int | None = number("The largest trial to try for that target."),
) -> None:
    """Measure the type I error and power of a trial in which an agent assigns the arms."""
    policies, env = policies_for(context, spellings), EnvOptions.of(context).make()
    arm: Any = control
    if control and control.isdecimal() and control not in env.unwrapped.problem.arm_names:
        arm = int(control)
    options = given(control=arm, target_power=target_power, max_horizon=max_horizon)
    show_study(context, policies, env, alpha, **options)


@app.command(cls=ON_AN_ENV)
def identify(
    context: Context,
    spellings: Spellings,
    delta: float | None = number(
        "Stop once the chance of naming a wrong arm is this small. By default, play to the horizon."
    ),
    threshold: str = option(
        "The stopping rule: proved, or heuristic, which stops sooner.", default="proved"
    ),
) -> None:
    """Measure how soon, and how surely, each agent finds the best arm."""
    policies, env = policies_for(context, spellings), EnvOptions.of(context).make()
    show_study(context, policies, env, delta, threshold)
