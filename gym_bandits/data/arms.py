"""From a table to its log, and from the log to arms."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from agents.core import checks
from agents.core.checks import shown
from gym_bandits.data.doubts import warn_of_drift
from gym_bandits.data.reading import Reading
from gym_bandits.problems.arms import (
    MAX_OBSERVATIONS,
    Bernoulli,
    Distribution,
    Empirical,
    Gaussian,
    SampledArms,
)

if TYPE_CHECKING:
    from gym_bandits.data.log import Log


def read_log(
    source: Any, arm_column: str = "arm", reward_column: str | None = None, **options: Any
) -> "Log":
    """A table's pulls and rewards, row by row. The arguments are those of `read_arms`."""
    from gym_bandits.data.log import parse_log  # loads pandas

    checks.keywords(options, vars(Reading()))
    return parse_log(source, Reading(arm_column, reward_column, **options))


def read_arms(
    source: Any,
    arm_column: str = "arm",
    reward_column: str | None = None,
    *,
    separator: str | None = None,
    decimal: str = ".",
    encoding: str = "utf-8",
    trials_column: str | None = None,
    successes_column: str | None = None,
    count_column: str | None = None,
    wide: bool = False,
    skip_missing: bool = False,
    thousands: str | None = None,
    success: str | float | None = None,
    arm_sheets: bool = False,
    time_column: str | None = None,
    period: str | None = None,
    maturity: int | None = None,
    blank: str | None = None,
    cumulative: bool = False,
) -> SampledArms:
    """Arms by name, in order of name, from a CSV, .xlsx or .jsonl file or a DataFrame.

    With a reward column (by default "reward"), each arm resamples its own rewards. Without one,
    the table is a summary: "trials" and "successes" give Bernoulli arms, and "mean" and "sd"
    Gaussian ones. An arm's rows in a summary are pooled.

    Args:
        separator: By default a comma, semicolon, tab or bar: whichever splits the header.
        decimal: The decimal mark, "." or ",".
        encoding: That of a CSV file.
        trials_column: The heading of each row's trials, if not "trials" or "visitors".
        successes_column: The heading of its successes, if not "successes" or "conversions".
        count_column: The heading of the number of observations that each row stands for.
        wide: Each column holds the rewards of one arm, under its name.
        skip_missing: Leave out rows with a blank or NA, and warn of how many each arm lost.
        thousands: The mark between thousands: ",", ".", " " or "'".
        success: The rewards are labels, such as "Click". This one is 1, and the others are 0.
        arm_sheets: Each sheet of a workbook holds the rows of one arm, under its name.
        time_column: The heading of when each row was assigned: numbers, dates or timestamps.
        period: Timestamps are cut into days, or by "hour" or "week".
        maturity: The periods that an outcome takes to be final. Rows of the latest so many are
            left out as pending, and an older blank is 0.
        blank: With "zero", a blank reward or count of successes is 0.
        cumulative: The trials and successes are running totals.
    """
    log = read_log(**locals())  # which are only the arguments, so far
    rows_of = dict(zip(log.names, log.rows_by_arm(), strict=True))
    if len(rows_of) < 2:
        raise ValueError(
            f"the data must hold 2 to {checks.MAX_ARMS:,} arms, "
            f"got {len(rows_of):,}: {shown(log.names)}"
        )
    if empty := [name for name, rows in rows_of.items() if not len(rows)]:
        which = f" from before the latest {maturity} periods" if maturity else ""
        raise ValueError(
            f"each arm needs at least one observation{which}, got none for {shown(empty)}"
        )
    if log.missing_rows.any() and skip_missing:
        warnings.warn(_losses(log), stacklevel=2)
    warn_of_drift(log, "these arms are made from the totals, which `analyze` would correct")
    observations = int(log.pulls.sum(dtype=float))
    if log.kind == "rewards" and observations == len(rows_of):
        warnings.warn(
            "each arm has one row, so its reward is taken as certain; if this is a summary, "
            "head its columns trials and successes, or mean and sd, and name no reward column",
            stacklevel=2,
        )
    if log.kind == "means":
        estimate = _gaussian
    # For rewards of 0 and 1, a Bernoulli arm is the same law, and draws a batch at once.
    elif log.binary:
        estimate = _bernoulli
    elif observations <= MAX_OBSERVATIONS:
        estimate = _empirical
    else:
        raise ValueError(
            f"rewards other than 0 and 1 may number at most {MAX_OBSERVATIONS:,}, "
            f"got {observations:,}; give each arm's mean and sd in their place"
        )
    arms = SampledArms({name: estimate(log, rows) for name, rows in rows_of.items()})
    arms.observations = observations if log.counted else None
    arms.probability_column = log.probability_column
    return arms


def _losses(log: "Log") -> str:
    totals = log.missing_rows + np.bincount(log.arms, minlength=len(log.names))
    losses = [
        f"{shown(name)} lost {lost:,} of {total:,}"
        for name, lost, total in zip(log.names, log.missing_rows, totals, strict=True)
        if lost or len(log.names) <= 20
    ]
    more = f", and so did {len(losses) - 20:,} more arms" if len(losses) > 20 else ""
    return f"rows with a missing value are left out: {', '.join(losses[:20])}{more}"


def _bernoulli(log: "Log", rows: np.ndarray) -> Distribution:
    return Bernoulli(log.sums[rows].sum() / log.pulls[rows].sum(dtype=float))


def _empirical(log: "Log", rows: np.ndarray) -> Distribution:
    return Empirical(np.repeat(log.means[rows], log.pulls[rows]))


def _gaussian(log: "Log", rows: np.ndarray) -> Distribution:
    assert log.deviations is not None
    pulls, means, deviations = log.pulls[rows], log.means[rows], log.deviations[rows]
    if len(rows) == 1:
        return Gaussian(means[0], float(deviations[0]) ** 2)
    mean = np.average(means, weights=pulls)
    squares = (pulls - 1) @ deviations**2 + pulls @ (means - mean) ** 2
    return Gaussian(mean, squares / (pulls.sum() - 1))
