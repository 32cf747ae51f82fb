"""The tables in a folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from demur.common.errors import InputError, listed
from demur.common.files import FilePath

PARQUET = (".parquet", ".pq")
JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".xlsx", *JSON_LINES, *PARQUET)
_VERSIONED = {
    "_delta_log": "a Delta",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json": "an Iceberg",
}


@dataclass(frozen=True)
class DataSet:
    """Parquet files that are one table, with a column for each `name=value` in their paths."""

    folder: Path
    files: tuple[Path, ...]

    @property
    def partition_names(self) -> list[str]:
        levels = (p for file in self.files for p in file.relative_to(self.folder).parent.parts)
        return list(dict.fromkeys(unquote(p.partition("=")[0]) for p in levels if "=" in p))


def tables_in(folder: Path, skipped: Iterable[FilePath] = ()) -> list[Path]:
    """Without the `skipped` sub-folders, hidden files, Excel's locks and unfinished Spark tasks."""
    outside = {Path(path).resolve() for path in skipped}
    names = sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
    found = [
        folder / name
        for name in names
        if name.suffix.lower() in SUFFIXES
        and not any(p.startswith((".", "~$")) or p == "_temporary" for p in name.parts)
        and not outside & {(folder / level).resolve() for level in name.parents[:-1]}
    ]
    if not found:
        raise InputError(f"the folder {folder} holds no file that ends in {listed(SUFFIXES, 12)}.")
    return found


def data_set_in(folder: Path, tables: list[Path]) -> DataSet | None:
    """The folder as one table, if all its `tables` are Parquet."""
    for sign, kind in _VERSIONED.items():
        if any(folder.glob(sign)):
            raise InputError(
                f"{folder} is {kind} table, whose files also hold deleted rows. Export it as "
                f"Parquet."
            )
    files = tuple(
        file
        for file in tables
        if not any(p.startswith("_") and "=" not in p for p in file.relative_to(folder).parts)
    )
    is_parquet = files and all(file.suffix.lower() in PARQUET for file in files)
    return DataSet(folder, files) if is_parquet else None
