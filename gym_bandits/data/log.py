"""What a table says happened, row by row, whatever its layout."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from agents.core import checks
from agents.core.checks import shown
from gym_bandits.data.arm_columns import ArmColumns
from gym_bandits.data.cells import (
    OUTCOMES,
    arm_names,
    numbers,
    other_meanings,
    text_of,
    warn_of_thousands,
)
from gym_bandits.data.doubts import warn_of_running_totals
from gym_bandits.data.layout import LIKE_A_PROBABILITY, Cells, column_named, heading_key
from gym_bandits.data.named_columns import NamedColumns
from gym_bandits.data.periods import Periods
from gym_bandits.data.reading import Reading, option
from gym_bandits.data.sheet import read_cells
from gym_bandits.data.times import Times, read_times, seeming_times, time_order


@dataclass(frozen=True, eq=False)
class Log:
    """A table's rows, less those with no pull or a missing reward.

    Attributes:
        names: The arms, sorted. There may be one or none, and an arm may have no row.
        kind: What a row gave: a reward that each of its pulls had, a number of successes,
            or a mean and a deviation.
        arms: Each row's arm, as a position in `names`.
        pulls: Each row's number of pulls.
        sums: Each row's sum of rewards. Successes beyond a row's trials go to the arm's other rows.
        means: Each row's reward per pull. A reward or a mean is exactly as the table has it.
        deviations: Each row's sample standard deviation, if the kind is "means".
        counted: False for means with no counts. Each row then has one pull as a stand-in.
        missing_rows: For each arm, the rows left out for a missing value.
        missing_pulls: For each arm, the pulls of those rows, as far as they are known.
        times: When each row was assigned, if a time column was named.
        cells: The whole table, with the rows that are left out.
        places: Each row's position in `cells`.
    """

    names: list[str]
    kind: Literal["rewards", "successes", "means"]
    arms: np.ndarray
    pulls: np.ndarray
    sums: np.ndarray
    means: np.ndarray
    deviations: np.ndarray | None
    counted: bool
    missing_rows: np.ndarray
    missing_pulls: np.ndarray
    times: Times | None
    cells: Cells
    places: np.ndarray
    reading: Reading

    @cached_property
    def binary(self) -> bool:
        """Whether each pull paid 0 or 1."""
        zero_or_one = self.kind == "rewards" and ((self.means == 0) | (self.means == 1)).all()
        return self.kind == "successes" or bool(zero_or_one)

    @cached_property
    def totals(self) -> Periods:
        """The whole log as one period."""
        return Periods.of(self)

    @cached_property
    def possible_times(self) -> list[Times]:
        """The time column, or if none was named, those that look like one."""
        if self.times is not None:
            return [self.times]
        return [times.of(self.places) for times in seeming_times(self.cells.others, self.reading)]

    @property
    def squares(self) -> np.ndarray:
        """Each row's sum of squared deviations from its own mean."""
        if self.deviations is not None:
            return (self.pulls - 1) * self.deviations**2
        return self.sums * (1 - self.means) if self.kind == "successes" else 0.0 * self.pulls

    @property
    def probability_column(self) -> str | None:
        """The heading of a column that looks like each row's chance of getting its arm."""
        headings = map(text_of, self.cells.others.columns)
        return next((h for h in headings if LIKE_A_PROBABILITY.fullmatch(heading_key(h))), None)

    def order(self) -> np.ndarray:
        """The rows from first to last: by the time column, or else as the file has them."""
        if self.times is None:
            return np.arange(len(self.arms))
        return time_order(self.times.moments, self.means, self.pulls, self.arms)

    def with_arms(self, added: tuple[str, ...]) -> "Log":
        """The log as it would be if it named these arms too."""
        names = sorted({*self.names, *added})
        number = {name: at for at, name in enumerate(names)}
        numbers = np.array([number[name] for name in self.names], int)
        rows, pulls = np.zeros((2, len(names)), int)
        rows[numbers], pulls[numbers] = self.missing_rows, self.missing_pulls
        arms = numbers[self.arms]
        return replace(self, names=names, arms=arms, missing_rows=rows, missing_pulls=pulls)

    def rows_by_arm(self) -> list[np.ndarray]:
        order = self.order()
        ends = np.cumsum(np.bincount(self.arms, minlength=len(self.names)))
        return np.split(order[np.argsort(self.arms[order], kind="stable")], ends)[:-1]


def _check(cells: pd.DataFrame, role: str, values: np.ndarray, most: Any, reading: Reading) -> None:
    """Refuse the first value outside 0 to `most`. A missing one passes."""
    most, whole = np.broadcast_to(most, values.shape), role != "sd"
    wrong = (values < 0) | (values > most) | (whole & (values % 1 > 0))
    if wrong.any():
        i = wrong.argmax()
        value = int(values[i]) if values[i] % 1 == 0 else values[i]
        suspect = cells["trials" if value > most[i] else role].iloc[i]
        try:
            checks.Number(0, most[i], whole=whole)(f"row {cells.index[i]}: {role}", value)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{error}{other_meanings(suspect, role, reading)}") from None


def _successes_within_trials(
    cells: pd.DataFrame, arms: np.ndarray, values: dict[str, np.ndarray], reading: Reading
) -> np.ndarray:
    """A report may count a conversion on a later day than its visit, so only an arm's sums bind."""
    trials, successes = values["trials"], values["successes"]
    if not (over := successes > trials).any():
        return successes
    spare = np.nan_to_num(trials - successes)
    room, excess = np.maximum(spare, 0), np.maximum(-spare, 0)
    all_room, all_excess = np.bincount(arms, room)[arms], np.bincount(arms, excess)[arms]
    refused = over & (all_excess > all_room)
    refused[over] |= [bool(other_meanings(x, "trials", reading)) for x in cells["trials"][over]]
    _check(cells, "successes", successes, np.where(refused, trials, np.inf), reading)
    warnings.warn(
        f"there are more successes than trials in the rows {shown(cells.index[over].tolist())}; "
        "they count towards their arm's other trials",
        stacklevel=2,
    )
    so_far = pd.Series(room).groupby(arms).cumsum().to_numpy()
    share = all_excess / np.maximum(all_room, 1)
    return successes - excess + np.rint(so_far * share) - np.rint((so_far - room) * share)


def _increments(
    cells: pd.DataFrame, arms: np.ndarray, values: dict[str, np.ndarray], times: Times | None
) -> dict[str, np.ndarray]:
    """What each row of running totals adds to its arm's. The rows are in order of time."""
    if "successes" not in values:
        raise ValueError(
            f"{option('cumulative')} is for trials and successes, got a table of {list(values)}"
        )
    if times and (again := pd.MultiIndex.from_arrays([arms, times.moments]).duplicated()).any():
        raise ValueError(
            f"row {cells.index[again.argmax()]}: {option('cumulative')} needs one running total "
            f"for each arm and time, got a second for {shown(cells['arm'].iloc[again.argmax()])}"
        )
    totals = pd.DataFrame(values)
    incomplete = totals.isna().any(axis=1)
    # A later total takes in an incomplete row, so only an arm's last can be pending.
    totals[incomplete & pd.Series(arms).duplicated(keep="last")] = np.nan
    added = totals - totals.groupby(arms).ffill().groupby(arms).shift().fillna(0)
    added[totals.isna().all(axis=1)] = 0
    if (falls := (added < 0).any(axis=1)).any():
        advice = "" if times else f". If the oldest row is not first, set {option('time_column')}"
        raise ValueError(
            f"row {cells.index[falls.argmax()]}: with {option('cumulative')}, an arm's totals must "
            f"never fall, but those of {shown(cells['arm'].iloc[falls.argmax()])} do{advice}"
        )
    return {role: column.to_numpy() for role, column in added.items()}


def _matured(values: dict[str, np.ndarray], times: Times, maturity: int) -> dict[str, np.ndarray]:
    """The latest periods' outcomes are pending, and an older one that never came is 0."""
    young = times.periods >= len(times.starts) - maturity
    role = next(role for role in (*OUTCOMES, "mean") if role in values)
    final = values[role] if role == "mean" else np.nan_to_num(values[role])
    return values | {role: np.where(young, np.nan, final)}


def parse_log(source: Any, reading: Reading) -> Log:
    table = read_cells(source, (ArmColumns if reading.wide else NamedColumns)(reading), reading)
    cells, places, times = table.roles, np.arange(len(table.roles)), None
    names, arms = arm_names(cells["arm"], cells.attrs.get("arms", ()))
    values = {role: numbers(cells[role], role, reading) for role in cells.columns[1:]}
    for role in ("trials", "count", "successes", "sd"):
        if role in values:
            _check(cells, role, values[role], np.inf, reading)
    if reading.time_column is not None:
        times = read_times(column_named(table.others, reading.time_column, "time_column"), reading)
        if "successes" in values:  # what follows must not depend on the file's order
            places = time_order(times.moments, *values.values(), arms)
            cells, arms, times = cells.iloc[places], arms[places], times.of(places)
            values = {role: column[places] for role, column in values.items()}
    if reading.cumulative:
        values = _increments(cells, arms, values, times)
    if times is not None and reading.maturity is not None:
        values = _matured(values, times, reading.maturity)
    if "successes" in values:
        values["successes"] = _successes_within_trials(cells, arms, values, reading)
    for role in values:
        warn_of_thousands(cells[role], role, reading)
    counts = values.get("trials", values.get("count"))
    counted = counts is not None or "reward" in values
    if not counted and len(again := np.flatnonzero(pd.Index(arms).duplicated())):
        raise ValueError(
            f"row {cells.index[again[0]]}: got {shown(names[arms[again[0]]])} again, but means "
            f"can be pooled only by their counts; name those with {option('count_column')}"
        )
    pulls = np.ones(len(arms), np.int64) if counts is None else np.nan_to_num(counts).astype(int)
    missing = np.any([np.isnan(column) for column in values.values()], axis=0)
    kept = ~missing & (pulls > 0)
    values = {role: column[kept] for role, column in values.items()}
    if "successes" in values:
        sums, means = values["successes"], values["successes"] / pulls[kept]
    else:
        means = values["reward" if "reward" in values else "mean"]
        sums = means * pulls[kept]
    log = Log(
        names=names,
        kind="rewards" if "reward" in values else "means" if "mean" in values else "successes",
        arms=arms[kept],
        pulls=pulls[kept],
        sums=sums,
        means=means,
        deviations=values.get("sd"),
        counted=counted,
        missing_rows=np.bincount(arms[missing], minlength=len(names)),
        missing_pulls=np.bincount(arms[missing], pulls[missing], len(names)).astype(int),
        times=None if times is None else times.of(kept),
        cells=table,
        places=places[kept],
        reading=reading,
    )
    warn_of_running_totals(log)
    return log
