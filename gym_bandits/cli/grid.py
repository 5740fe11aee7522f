"""The command grid."""

import ast
import math
import warnings
from typing import Annotated, Any

from typer import Context, Option

import agents
import gym_bandits
from agents.core import checks, spelling
from gym_bandits.cli.env_options import EnvOptions
from gym_bandits.cli.options import ON_AN_ENV, Running, Showing, Spellings, policies_for
from gym_bandits.cli.parsing import app, flag, given, option

_EXAMPLES = '"a=1,2,4" or "means=[0,0.1],[0,0.5]"'
_IMPLIED_ENVS = {"arms": "Bandit", "drifts": "Diffusion", "dt": "Diffusion"}


@app.command(cls=ON_AN_ENV)
def grid(
    context: Context,
    spellings: Spellings,
    over: Annotated[
        list[str],
        Option(
            metavar="NAME=VALUES",
            help=f"An env argument or an agent's parameter, such as {_EXAMPLES}. Repeat it for "
            'each axis. A dict names the values: "means={0.1: [0,0.1], 0.5: [0,0.5]}".',
        ),
    ],
    heatmap: bool = flag("--heatmap", "Plot a heat map, not lines."),
    x: str | None = option("The --over name for the plot's x-axis.", "--x"),
    y: str | None = option("The --over name for the heat map's y-axis.", "--y"),
    measure: str | None = option("What to plot: regret or reward."),
) -> None:
    """Measure agents at every combination of some env arguments and parameters."""
    bandit, showing = EnvOptions.of(context), Showing.of(context)
    axes, drawing = _axes(over), given(x=x, y=y, measure=measure)
    if (heatmap or drawing) and not showing.plot:
        raise ValueError(f"--{next(iter(drawing), 'heatmap')} needs --plot FILE to draw in")
    _check_drawing(drawing, tuple(axes), heatmap)
    if bandit.env is None and bandit.data is None:
        bandit.env = next((env for name, env in _IMPLIED_ENVS.items() if name in axes), None)
    policies, env = policies_for(context, spellings), bandit.make()
    with Running.of(context).options() as options:
        study = gym_bandits.studies.grid(policies, env, axes, **options)
    showing.show(study, study.plot_heatmap if heatmap else study.plot, **drawing)


def _check_drawing(drawing: dict[str, str], names: tuple[str, ...], heatmap: bool) -> None:
    """The plot would find these mistakes too, but only after the runs."""
    if "y" in drawing and not heatmap:
        raise ValueError(f"--y {drawing['y']} needs --heatmap")
    if heatmap and len(names) < 2:
        raise ValueError(f"--heatmap needs two --over, got only {names[0]!r}")
    others = tuple(name for name in names if name != drawing.get("x"))
    allowed = {"x": names, "y": others, "measure": ("regret", "reward")}
    for name, value in drawing.items():
        checks.OneOf(allowed[name])(f"--{name}", value)


def _axes(texts: list[str]) -> dict[str, Any]:
    axes: dict[str, Any] = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        if (name := name.replace("-", "_")) in axes:
            raise ValueError(f"--over must name each thing once, got {name!r} twice")
        unreadable = ValueError(
            f"--over must be a name and its values, such as {_EXAMPLES}, got {checks.shown(text)}"
        )
        try:
            with warnings.catch_warnings(action="ignore"):  # Python's advice on code is no use here
                tree = ast.parse(f"[{values}]", mode="eval").body
            if not (name and isinstance(tree, ast.List) and tree.elts):
                raise unreadable
            listed = _value(tree)
        except (SyntaxError, RecursionError, MemoryError):
            raise unreadable from None
        axes[name] = listed[0] if len(listed) == 1 and isinstance(listed[0], dict) else listed
    return axes


def _value(node: Any) -> Any:
    """A literal, a policy or a detector. The rest stays text, which is how envs take spellings."""
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(each) for each in node.elts]
    if isinstance(node, ast.Dict):
        if not all(isinstance(key, ast.Constant | ast.Name | ast.UnaryOp) for key in node.keys):
            raise SyntaxError("a value's name is a number or a word")
        return {_value(key): _value(each) for key, each in zip(node.keys, node.values, strict=True)}
    text, classes = ast.unparse(node), agents._exported(spelling.Spelled)
    if text.partition("(")[0] in classes:
        return spelling.parse(text, classes, "agent")
    try:
        return math.inf if text == "inf" else ast.literal_eval(node)
    except (ValueError, TypeError):
        return text
