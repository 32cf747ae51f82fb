"""`demur score`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from demur._errors import notices
from demur.cli._options import Cost, Decimal, Delimiter, Encoding, ModelFile, Names, csv_format
from demur.cli._printing import abandon_standard_output, percent, showing_progress


class _WithoutPandas:
    """Arrow imports pandas wherever it finds it, which takes as long as scoring 100,000 rows."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@contextmanager
def _until_the_reader_leaves() -> Iterator[None]:
    """`| head` has what it came for, which is no failure."""
    try:
        yield
    except BrokenPipeError:
        abandon_standard_output()
        raise Exit from None


def score(
    model: ModelFile,
    data: Annotated[
        list[str],
        Argument(
            metavar="DATA...",
            help="CSV, gzipped CSV or Parquet files, folders, or - for standard input.",
        ),
    ],
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A .csv, .csv.gz or .parquet file, or a folder. Standard output if not given.",
        ),
    ] = None,
    cost: Cost = None,
    cost_column: Annotated[
        str | None, Option(metavar="COL", help="The column with each row's own cost.")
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
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or 'local' to start one.")
    ] = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    names: Names = None,
) -> None:
    """Write each row with its decision: a class, or a rejection.

    Example: demur score model.onnx new.csv --cost 0.2 -o scored.csv --rejects review.csv
    """
    import demur

    if cluster is None:
        sys.meta_path.insert(0, _WithoutPandas())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's idle threads would spin
    rows_go_to_screen = output is None and sys.stdout.isatty()
    progress = nullcontext() if rows_go_to_screen else showing_progress("Scored", as_share=False)
    with _until_the_reader_leaves(), progress as show:
        summary = demur.score(
            model,
            data,
            output,
            cost=cost,
            cost_column=cost_column,
            probabilities=probabilities,
            audit=audit,
            rejects=rejects,
            bad_rows=bad_rows,
            verbatim=verbatim,
            csv=csv_format(delimiter, decimal, encoding, names),
            cluster=cluster,
            progress=show,
        )
    reasons = ", ".join(f"{n:,} {reason}" for reason, n in summary.rejected.most_common())
    if summary.skipped_files:
        notices.info("Skipped files that were already scored: %d.", summary.skipped_files)
    notices.info(
        f"{summary.rows:,} rows: {summary.accepted:,} accepted "
        f"({percent(summary.accepted / summary.rows if summary.rows else None)}), "
        f"{summary.rejected.total():,} rejected{f' ({reasons})' if reasons else ''}, "
        f"{summary.unknown_categories.total():,} unknown categories."
    )
