"""The report's plots, each as an SVG data URI. No text of a user's goes into them."""

import base64
import io
from collections.abc import Sequence
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from demur.assess.results import CostResult
from demur.assess.statistics import Coverage, Reliability

_BLUE, _AMBER, _GREY = "#1f5fa8", "#d98a00", "#7a828c"


def bill_against_cost(
    costs: Sequence[float],
    bills: Sequence[float],
    chosen: tuple[float | None, float],
    everything: float,
    nothing: float,
    *,
    in_money: bool,
) -> str:
    """Plot the bill for a case at each cost, beside those of reviewing everything and nothing.

    `bills` is empty for a model that is tied to one cost. `chosen` is a cost and its bill, and that
    cost is None if each row has its own.
    """
    y_label = "Bill for a case" if in_money else "Bill for a case, in mistakes"
    axes = _axes("Cost used as the threshold", y_label)
    axes.axhline(everything, linestyle=":", color=_GREY, label="Review everything")
    axes.axhline(nothing, linestyle="--", color=_GREY, label="Review nothing")
    if bills:
        axes.plot(costs, bills, color=_BLUE, linewidth=2.2, label="This model")
    if chosen[0] is None:
        axes.axhline(chosen[1], color=_AMBER, linewidth=2.2, label="At each case's own cost")
    else:
        _mark(axes, chosen[0], chosen[1])
    highest = max(everything, nothing, chosen[1], *bills) or 1
    axes.set(xlim=(0, costs[-1]), ylim=(0, 1.45 * highest))
    return _as_data_uri(axes, n_columns=2)


def error_against_coverage(curve: Coverage, chosen: CostResult) -> str:
    """Plot the error among accepted rows against the share of rows that is accepted."""
    axes = _axes("Cases handled automatically", "Wrong, among those")
    # The first few rows swing between 0 and 100%, and would set the scale.
    coverage, error = curve.at(np.linspace(0.03, 1, 300))
    axes.plot(coverage, error, color=_BLUE, linewidth=2.2, label="This model")
    if chosen.accepted_accuracy is not None:
        _mark(axes, 1 - chosen.reject_rate, 1 - chosen.accepted_accuracy)
    axes.set(xlim=(0, 1), ylim=(0, 1.15 * max(error.max(), 0.005)))
    return _as_data_uri(axes, in_percent=True)


def reliability(bins: Reliability) -> str:
    """Plot how often the best guess was right against the probability that it was given."""
    axes = _axes("How sure the model said it was", "How often it was right")
    axes.plot([0, 1], [0, 1], "--", color=_GREY, label="Perfectly honest")
    sizes = 12 + 220 * bins.n_rows / bins.n_rows.max()
    axes.scatter(
        bins.claimed, bins.right, sizes, color=_BLUE, clip_on=False, zorder=3, label="This model"
    )
    axes.set(xlim=(0, 1.03), ylim=(0, 1.04))
    return _as_data_uri(axes, in_percent=True)


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(4.8, 3.3), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8ebef")
    return axes


def _mark(axes: Axes, x: float, y: float) -> None:
    axes.plot(x, y, "o", color=_AMBER, markersize=9, clip_on=False, label="At the chosen cost")


def _as_data_uri(axes: Axes, *, n_columns: int = 1, in_percent: bool = False) -> str:
    if in_percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="upper left", ncols=n_columns, frameon=False, fontsize=9)
    svg = io.BytesIO()
    cast(Figure, axes.figure).savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
