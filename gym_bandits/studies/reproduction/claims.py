"""A source's claim beside our value, and the rule that says whether they agree."""

import html
import itertools
import math
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gym_bandits.results.comparison import Comparison
from gym_bandits.results.report import Report
from gym_bandits.results.result import Result
from gym_bandits.results.tables import Estimate, Row, Table
from gym_bandits.simulation.harness import compare
from gym_bandits.simulation.jobs import Job, measure
from gym_bandits.simulation.scheduling import Compute

_PAPER_RUNS, _PAPER_ROUNDING = 10_000, 0.005
RULE = (
    "Regret is the reward lost by not always pulling the best arm. For the paper it is normalized:",
    "divided by √(N·variance), for N pulls. The gap c is the difference between the arms' means,",
    "in units of √(variance/N). The diffusion is the bandit in continuous time, with time step dt.",
    "",
    "A check agrees if the computed value (± its standard error) misses the stated one by no more",
    "than the allowance. That is three standard errors or, for a value that the paper simulated,",
    "0.005 for its rounding plus two standard errors of the difference between its 10,000 runs and",
    "ours. Few runs widen the allowances until anything agrees. At the default number, some checks",
    "of the paper are expected to differ: docs/mathematics.md says why.",
)


class Claim(NamedTuple):
    source: str
    statement: str
    relation: str  # "=" or "<="
    claimed: float
    ours: Estimate
    allowance: float
    topic: str = ""  # the source's claim in words, if `statement` only names what is measured

    @property
    def agrees(self) -> bool:
        excess = self.ours.value - self.claimed
        return bool((abs(excess) if self.relation == "=" else excess) <= self.allowance)


def paper_figure(statement: str, relation: str, claimed: float, ours: Estimate, runs: int) -> Claim:
    """A claim that rests on the paper's own simulations."""
    combined_error = ours.stderr * math.sqrt(1 + runs / _PAPER_RUNS)
    return Claim("paper", statement, relation, claimed, ours, _PAPER_ROUNDING + 2 * combined_error)


def exact_claim(
    source: str, statement: str, relation: str, claimed: float, ours: Estimate
) -> Claim:
    return Claim(source, statement, relation, claimed, ours, 3 * ours.stderr)


def under(topic: str, *claims: Claim) -> list[Claim]:
    """These checks, as evidence for one claim."""
    return [claim._replace(topic=topic) for claim in claims]


def difference(first: Estimate, second: Estimate) -> Estimate:
    """Taken as unpaired, which overstates the error a little where the two share their noise."""
    return Estimate(first.value - second.value, math.hypot(first.stderr, second.stderr))


@dataclass(frozen=True, repr=False)
class Claims(Report):
    """What `reproduce` returns. It prints its `summary`, and then a row for each check."""

    claims: tuple[Claim, ...]
    notes: tuple[str, ...] = RULE
    summary: str = ""

    def records(self) -> list[Row]:
        return [
            {
                "source": claim.source,
                "statement": ": ".join(filter(None, (claim.topic, claim.statement))),
                "relation": claim.relation,
                "claimed": claim.claimed,
                "ours": claim.ours.value,
                "allowance": claim.allowance,
                "stderr": claim.ours.stderr,
                "agrees": claim.agrees,
            }
            for claim in self.claims
        ]

    def table(self) -> Table:
        rows: list[Row] = []
        for topic, claims in itertools.groupby(self.claims, lambda claim: claim.topic):
            own = list(map(_row, claims))
            if topic:
                rows.append(
                    dict.fromkeys(own[0], "") | {"source": own[0]["source"], "claim": topic}
                )
                own = [row | {"source": "", "claim": f"  {row['claim']}"} for row in own]
            rows += own
        score = f"{sum(claim.agrees for claim in self.claims)} of {len(self.claims)} checks agree"
        return Table(f"The sources' claims, recomputed: {score}", rows, self.notes)

    def __repr__(self) -> str:
        return f"{textwrap.fill(self.summary, 96)}\n\n{super().__repr__()}".lstrip()

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.summary)}</p>{super()._repr_html_()}"


def _row(claim: Claim) -> Row:
    return {
        "source": claim.source,
        "claim": claim.statement,
        "stated": f"{claim.relation} {claim.claimed:.4g}",
        "computed": claim.ours,
        "allowance": float(f"{claim.allowance:.2g}"),
        "verdict": "agrees" if claim.agrees else "DIFFERS",
    }


class Figure(NamedTuple):
    ax: Any
    records: list[Row]
    claims: list[Claim]
    finding: str = ""  # its part of the summary
    table: Table | None = None  # to print above the claims


class Lab(NamedTuple):
    runs: int
    seed: int
    compute: Compute

    def measure(self, policy: Any, problems: Iterable[Any], factor: float = 1) -> list[Result]:
        jobs = [Job(policy, problem, self.seed) for problem in problems]
        return measure(jobs, round(self.runs * factor), self.compute)

    def compare(
        self, named: Mapping[str, Any], env: Any, points: Iterable[int] | None = None
    ) -> Comparison:
        return compare(named, env, self.runs, self.seed, points=points, **vars(self.compute))
