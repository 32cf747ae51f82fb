"""`demur.score`: checks a request before any file is touched, and reports on it."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from demur.batch.run import ScoringRun
from demur.batch.settings import ScoringSettings
from demur.batch.summary import Summary
from demur.columns.inputs import notice_absent, notice_unknown
from demur.common.errors import InputError, check_choice, listed, notices
from demur.common.files import FilePath
from demur.policy.cost import why_tied
from demur.policy.promises import notice_other_threshold
from demur.runtime.model import AnyModel, runner_of
from demur.tables.dialect import CsvFormat
from demur.tables.sources import Data, notice_empty_rows


def score(
    model: AnyModel,
    data: Data,
    output: FilePath | None = None,
    *,
    cost: float | None = None,
    cost_column: str | None = None,
    review_price: float | None = None,
    mistake_price: float | None = None,
    stake_column: str | None = None,
    probabilities: bool = False,
    explain: int | None = None,
    audit: bool = False,
    rejects: FilePath | None = None,
    bad_rows: Literal["stop", "reject"] = "stop",
    verbatim: bool = False,
    force: bool = False,
    log: FilePath | None = None,
    id_column: str | None = None,
    spot_check: float | None = None,
    csv: CsvFormat | None = None,
    cluster: str | None = None,
    progress: Callable[[int], None] | None = None,
) -> Summary:
    """Write each input row with its decision. For decisions in memory, use `Model.predict`.

    Args:
        data: a table, a folder of tables, or a list of paths.
        output: a CSV, Excel, JSON Lines or Parquet file by its name; a folder, for one output for
            each input file; or None for standard output.
        cost: the default is the card's.
        cost_column: the column that holds each row's own cost.
        review_price: the price of a review, in money. Prices that are not given are the card's.
        mistake_price: the price of a mistake.
        stake_column: the column that holds each row's own price of a mistake.
        probabilities: add a column for each class.
        explain: add this many columns of reasons.
        audit: add the cost in force and the model's content hash.
        rejects: also write the rejected rows here. A folder if the output is one.
        bad_rows: "reject" rejects a row with a bad cell as unreadable, instead of stopping.
        verbatim: do not put an apostrophe before a cell that a spreadsheet would run.
        force: in an output folder, replace files that were edited or that another model decided.
        log: a SQLite file or a postgresql:// URL, in which each decision is recorded.
        id_column: the column with your own ID of each row, for the log.
        spot_check: the share of accepted rows that the log draws for review.
        csv: settles what a file leaves ambiguous.
        cluster: the address of a Dask scheduler, or "local" to start one on loopback.
        progress: called now and then with the number of rows done.
    """
    runner = runner_of(model, threads=1)
    card = runner.card
    runner.reader.check_takes_tables()
    check_choice("bad_rows", bad_rows, ("stop", "reject"))
    if cost_column is not None and (cost, review_price, mistake_price, stake_column) != (None,) * 4:
        raise InputError("give a cost or prices, or else a cost column, not both.")
    if probabilities and card.cost_is_fixed:
        raise InputError(f"there are no probabilities to write: {why_tied(card)}")
    if log is None and (id_column, spot_check) != (None, None):
        raise InputError("--id and --spot-check are for the log of decisions: name it with --log.")
    if explain is not None:
        from demur.runtime.explain.reasons import check_explain

        explain = check_explain(explain, card)
    settings = ScoringSettings(
        cost=cost,
        cost_column=cost_column,
        review_price=review_price,
        mistake_price=mistake_price,
        stake_column=stake_column,
        probabilities=probabilities,
        explain=explain or 0,
        audit=audit,
        bad_rows=bad_rows,
        verbatim=verbatim,
        csv=csv or CsvFormat(),
        log=None if log is None else str(log if "://" in str(log) else Path(log).absolute()),
        id_column=id_column,
        spot_check=spot_check,
    )
    notice_other_threshold(card, settings.policy(card))
    run = ScoringRun(runner, settings, cluster, progress, also_read=[model, log])
    summary = run.score(data, output, rejects, force=force)
    _notice(summary)
    return summary


def _notice(summary: Summary) -> None:
    notice_empty_rows(summary.empty_rows)
    notice_absent(summary.absent_columns)
    notice_unknown(summary.unknown_categories)
    for files, why in (
        (summary.edited_files, "have been edited, or were not written by demur"),
        (summary.outdated_files, "hold the decisions of another model"),
    ):
        if files:
            names = listed(Path(*Path(file).parts[-2:]) for file in files)
            notices.warning("Skipped outputs that %s: %s. --force replaces them.", why, names)
