"""The monitor's figures as one offline HTML file."""

from datetime import UTC, datetime
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from demur.common.files import FilePath, replacing
from demur.review import _wording
from demur.review._results import ModelStatus, Monitoring


def write_report(path: FilePath, monitoring: Monitoring) -> None:
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = jinja.from_string(files(__package__).joinpath("report.html").read_text("utf-8")).render(
        monitoring=monitoring,
        watched=any(m.in_use and m.promise and m.spot_checks for m in monitoring.models),
        words=_wording,
        axis_end=_axis_end,
        now=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    with replacing(path) as file:
        file.write(page.encode())


def _axis_end(model: ModelStatus) -> float:
    """The highest error that the model's bars must show."""
    intervals = [period.accepted_error_interval or (0, 0) for period in model.periods]
    return 1.05 * max(2 * (model.promise or 0.01), *(high for _, high in intervals))
