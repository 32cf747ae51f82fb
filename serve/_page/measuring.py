"""Measures a labelled file with the code of `evaluate`, at the cost in force and at each step."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from demur.assess.evaluation import guarantee_warnings
from demur.assess.figures import figures_of
from demur.assess.policies import Policies
from demur.assess.reading import MeasuringReader
from demur.assess.results import CostResult, Figures
from demur.common.errors import notices, quoted
from demur.serve._state.worker import InForce
from demur.tables.table import Source, Table


@dataclass(frozen=True)
class Measured:
    """`results` begins with that at the cost in force, to which `guarantee_warnings` apply."""

    results: list[CostResult]
    guarantee_warnings: list[str]


def measure(parts: list[Table], now: InForce, steps: list[float]) -> Measured:
    """Return what `evaluate` finds in these rows. Its other warnings are logged, as it does."""
    reader = MeasuringReader(now.runner, now.policy, target=now.card.target)
    rows = reader.read(_as_source(parts), None)
    if reader.weight is not None and rows.weights is not None:
        notices.warning(
            "The figures are weighted by %s: these %s rows stand for %s cases.",
            *(quoted(reader.weight), f"{len(rows):,}", f"{rows.weights.sum():,.0f}"),
        )
    in_force = Policies(now.policy, None)
    figures = Figures(**figures_of(rows, [in_force, *map(in_force.at, steps)]))
    if not now.by_file_policy:  # the page says already that the guarantee is not in force
        return Measured(figures.costs, [])
    warnings = guarantee_warnings(now.card, rows, figures, [], None, is_as_tuned=True)
    return Measured(figures.costs, list(warnings))


def _as_source(parts: list[Table]) -> Source:
    def already_parsed(table: Table) -> Callable[..., Table]:
        return lambda _: replace(table, n_empty=0)  # the page has told of the empty rows

    first = parts[0]
    return Source(first.origin, first.cells.schema, map(already_parsed, parts), first.dialect)
