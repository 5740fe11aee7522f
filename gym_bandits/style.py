"""How lines and names look, and the order of names, in plots and in a terminal."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Self

from agents.core.checks import shown

# Okabe and Ito's palette for colour-blind readers, without its pale yellow.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vPX<>*hp"
_DOLLAR = re.compile(r"(?<!\\)\$")
# A minus is a sign only at the start of a word, and a point is decimal only outside 1.2.3.
_NUMBER = re.compile(r"((?:(?<![^\s=(])-)?(?:(?<![\d.])\d+\.\d+(?!\.?\d)|\d+))")


class Math(str):
    r"""A name that plots and LaTeX set as mathematics, such as `Math(r"UCB, $\alpha = 2$")`.

    What lies between dollar signs is mathematics, and the rest is text. With no dollar signs, all
    of it is mathematics. It must be in the part of TeX that Matplotlib's mathtext reads.
    """

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        if not isinstance(text, str):
            raise TypeError(f"Math takes text, got {shown(text)}")
        name = super().__new__(cls, text)
        if fault := name._fault():
            raise ValueError(f"Math cannot typeset {shown(text)}: {fault}")
        return name

    def __str__(self) -> str:
        return self  # so that it outlives the str(name) which cleans a dict's keys

    def _pieces(self) -> list[str]:
        """Text and formulas by turns, beginning and ending with text."""
        pieces = _DOLLAR.split(self)
        return pieces if len(pieces) > 1 else ["", *pieces, ""]

    def _fault(self) -> str | None:
        from matplotlib.mathtext import MathTextParser

        pieces = self._pieces()
        if printable(self) != self:
            return 'it has a control character; write a raw string, such as r"\\alpha"'
        if len(pieces) % 2 == 0:
            return r"its dollar signs must come in pairs; write \$ for the sign itself"
        for formula in pieces[1::2]:
            if not formula.strip() or re.search(r"(?<!\\)[&%#]", formula):
                return "a formula must not be empty, or hold a bare &, % or #"
            try:
                MathTextParser("path").parse(f"${formula}$")
            except (ValueError, RecursionError) as error:
                return re.sub(r"^Parse\w*Exception: ", "", str(error).splitlines()[-1])
        return None


def pieces(name: str) -> list[str]:
    """A name as text and formulas by turns. A plain name is one piece of text."""
    if not isinstance(name, Math):
        return [printable(name)]
    return [each if i % 2 else each.replace(r"\$", "$") for i, each in enumerate(name._pieces())]


def joined(names: Iterable[str], separator: str = ", ") -> str:
    """Names made into one, in which each is still text or mathematics."""
    names = list(names)
    if any(isinstance(name, Math) for name in names):
        return Math(separator.join(map(literal, names)))
    return separator.join(names)


def natural_key(name: str) -> tuple[list[str | Decimal], str]:
    """A sort key that puts "arm 2" before "Arm 10", and "0.25" before "0.5"."""
    parts = _NUMBER.split(name.casefold())  # text and numbers by turns
    return [Decimal(part) if i % 2 else part for i, part in enumerate(parts)], name


def arm_style(number: int) -> dict[str, Any]:
    """A colour and a dash pattern that no other of 28 lines shares."""
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "linestyle": _DASHES[number // len(_COLOURS) % len(_DASHES)],
    }


def line_style(number: int) -> dict[str, Any]:
    """The same with a marker, so that lines differ in greyscale too."""
    return {**arm_style(number), "marker": _MARKERS[number % len(_MARKERS)], "markersize": 4.5}


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() or c == "\xa0" else ascii(c)[1:-1] for c in text)


def literal(text: str) -> str:
    """A name for Matplotlib, which will read no mathtext in it unless it is a `Math`."""
    parts = enumerate(pieces(text))
    return "$".join(each if i % 2 else each.replace("$", r"\$") for i, each in parts)
