"""The app, how numbers are typed, and how commands share a group of options."""

import functools
from typing import Any, Self

import typer
from typer.core import TyperCommand

app = typer.Typer(
    help="Measure and compare the regret of multi-armed bandit policies.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class OptionGroup:
    """Base of a dataclass whose fields are options. Commands share it through `taking`."""

    @classmethod
    def of(cls, context: typer.Context) -> Self:
        """This group, as it was typed for the running command."""
        return context.obj[cls]


@functools.cache
def _as_command(group: type) -> Any:
    """Typer's reading of a group: `params` are its options, and `callback` builds it."""
    alone = typer.Typer(add_completion=False)
    alone.command()(group)
    return typer.main.get_command(alone)


def taking(*groups: type) -> type[TyperCommand]:
    """The `cls` of a command that takes these groups' options after its own."""

    class Command(TyperCommand):
        def __init__(self, *args: Any, **settings: Any) -> None:
            super().__init__(*args, **settings)
            for group in groups:
                self.params += _as_command(group).params

        def invoke(self, context: Any) -> Any:
            context.obj = {}
            for group in groups:
                reader = _as_command(group)
                typed = {option.name: context.params.pop(option.name) for option in reader.params}
                context.obj[group] = reader.callback(**typed)
            return super().invoke(context)

    return Command


def _number(text: str) -> float:
    """Whole numbers come as ints, even if written like 1e6."""
    value = int(text) if text.isdecimal() else float(text)
    return int(value) if abs(value) < 1e15 and value == int(value) else value


def _typed_number(text: Any) -> float:
    try:
        return _number(str(text))
    except ValueError:
        raise typer.BadParameter(
            f"must be a number such as 0.02, 10000 or 1e4, got {text!r}"
        ) from None


def option(help: str, *flags: str, default: str | None = None) -> Any:
    """An option that takes text. Paths and lists are declared with `Annotated`."""
    return typer.Option(default, *flags, help=help)


def number(help: str, *flags: str, default: float | None = None) -> Any:
    """A numeric option. Typer's own would refuse 1e4 for an int."""
    return typer.Option(default, *flags, help=help, parser=_typed_number, metavar="NUMBER")


def flag(name: str, help: str) -> Any:
    return typer.Option(False, name, help=help)


def numbers(flag: str, text: str) -> list[float]:
    """A list such as "0, 0.5"."""
    try:
        return [_number(item) for item in text.strip("[]() ").split(",")]
    except ValueError:
        raise ValueError(f"{flag} must be numbers with commas between, got {text!r}") from None


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, so that the library's own defaults apply to the rest."""
    return {name: v for name, v in options.items() if v is not None and v is not False}
