"""`demur score`."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from demur.cli._options import (
    Cost,
    IdColumn,
    Keep,
    Log,
    MistakePrice,
    ModelFile,
    ReviewerError,
    ReviewPrice,
    SpotCheck,
    StakeColumn,
    reading_options,
)
from demur.cli._printing import percent, showing_progress, unless_gone
from demur.common.errors import InputError, notices
from demur.tables.dialect import CsvFormat

if TYPE_CHECKING:
    from demur import Summary


def _imported() -> Callable[..., "Summary"]:
    """`demur.score`. On a small file, starting is nearly all the work."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # it would search every package
    gc.disable()  # imports make many objects and no garbage
    from demur import score

    gc.freeze()
    gc.enable()
    return score


@reading_options()
def score(
    model: ModelFile,
    data: Annotated[
        list[str],
        Argument(
            metavar="DATA...",
            help="CSV, Excel, JSON Lines or Parquet files, folders, or - for standard input.",
        ),
    ],
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .tsv, .gz, .xlsx, .jsonl or .parquet file, or a folder for one output "
            "for each input. Standard output if not given.",
        ),
    ] = None,
    cost: Cost = None,
    cost_column: Annotated[
        str | None, Option(metavar="COL", help="The column with each row's own cost.")
    ] = None,
    review_price: ReviewPrice = None,
    mistake_price: MistakePrice = None,
    stake_column: StakeColumn = None,
    reviewer_error: ReviewerError = None,
    capacity: Annotated[
        int | None,
        Option(metavar="N", help="Send at most N rows to people, with the spot checks."),
    ] = None,
    explain: Annotated[
        int | None, Option(metavar="N", help="Add the N columns that most moved each decision.")
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class.")
    ] = False,
    audit: Annotated[
        bool, Option("--audit", help="Add the cost and the model's content hash.")
    ] = False,
    rejects: Annotated[
        str | None, Option(metavar="FILE", help="Also write the rejected rows: the review queue.")
    ] = None,
    bad_rows: Annotated[
        Literal["stop", "reject"], Option(help="What to do about a row with a bad cell.")
    ] = "stop",
    verbatim: Annotated[
        bool, Option("--verbatim", help="Put no apostrophe before cells such as =1+1.")
    ] = False,
    force: Annotated[
        bool,
        Option(
            "--force",
            help="In an output folder, also replace edited files and another model's decisions.",
        ),
    ] = False,
    log: Log = None,
    id_column: IdColumn = None,
    spot_check: SpotCheck = None,
    keep: Keep = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or 'local' to start one.")
    ] = None,
    *,
    csv: CsvFormat,
) -> None:
    """Write each row with its decision: a class, or a rejection.

    Example: demur score model.onnx new.csv --cost 0.2 -o scored.csv --rejects review.csv
    """
    to_standard_output = output in (None, "-", "/dev/stdout")
    if to_standard_output and sys.__stdout__ is None:
        raise InputError("cannot write to standard output: it is closed. Name a file with -o.")
    score_tables = _imported()
    rows_go_to_screen = to_standard_output and sys.stdout.isatty()
    progress = nullcontext() if rows_go_to_screen else showing_progress("Scored", as_share=False)
    summary = None
    # `| head` has what it came for, which is no failure.
    with suppress(BrokenPipeError) if to_standard_output else nullcontext(), progress as show:
        summary = score_tables(
            model,
            data,
            output,
            cost=cost,
            cost_column=cost_column,
            review_price=review_price,
            mistake_price=mistake_price,
            stake_column=stake_column,
            reviewer_error=reviewer_error,
            capacity=capacity,
            probabilities=probabilities,
            explain=explain,
            audit=audit,
            rejects=rejects,
            bad_rows=bad_rows,
            verbatim=verbatim,
            force=force,
            log=log,
            id_column=id_column,
            spot_check=spot_check,
            keep=keep or (),
            csv=csv,
            cluster=cluster,
            progress=show,
        )
    with unless_gone(sys.stdout):
        sys.stdout.flush()
    if summary is None:
        return
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in summary.rejected.most_common())
    overflow = f", {summary.overflow:,} as overflow" if summary.overflow else ""
    if summary.skipped_files:
        notices.info("Skipped files that were already scored: %d.", summary.skipped_files)
    notices.info(
        f"{summary.rows:,} rows: {summary.accepted:,} accepted "
        f"({percent(summary.accepted / summary.rows if summary.rows else None)}{overflow}), "
        f"{summary.rejected.total():,} rejected{f' ({reasons})' if reasons else ''}, "
        f"{summary.unknown_categories.total():,} unknown categories."
    )
