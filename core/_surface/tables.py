"""Reading and writing users' tables, and what a cell means."""

from demur._labels import read_labels
from demur._records import cells_by_row
from demur._repeats import repeat_groups
from demur._scored import find_scored
from demur._table.arrays import from_numpy, from_texts, whole
from demur._table.cells import (
    PLAIN_NUMBER,
    Vocabulary,
    as_text,
    cell_text,
    distinct_categories,
    distinct_text,
    is_numeric,
    plain,
    shortest_floats,
)
from demur._table.date_order import find_day_first
from demur._table.decimal_mark import is_ambiguous
from demur._table.dialect import MAX_COLUMNS, NUMBER_LIKE, CsvFormat, Dialect, Marks
from demur._table.folders import DataSet
from demur._table.number_cells import as_numbers, why_unreadable
from demur._table.number_columns import read_numbers
from demur._table.sources import Data, Upload, is_path, notice_empty_rows, open_table, read_table
from demur._table.table import NO_HEADER, Table, find_columns, fold
from demur._table.writing import OpenFile, check_table_output, write_rows, write_table

__all__ = [
    "MAX_COLUMNS",
    "NO_HEADER",
    "NUMBER_LIKE",
    "PLAIN_NUMBER",
    "CsvFormat",
    "Data",
    "DataSet",
    "Dialect",
    "Marks",
    "OpenFile",
    "Table",
    "Upload",
    "Vocabulary",
    "as_numbers",
    "as_text",
    "cell_text",
    "cells_by_row",
    "check_table_output",
    "distinct_categories",
    "distinct_text",
    "find_columns",
    "find_day_first",
    "find_scored",
    "fold",
    "from_numpy",
    "from_texts",
    "is_ambiguous",
    "is_numeric",
    "is_path",
    "notice_empty_rows",
    "open_table",
    "plain",
    "read_labels",
    "read_numbers",
    "read_table",
    "repeat_groups",
    "shortest_floats",
    "whole",
    "why_unreadable",
    "write_rows",
    "write_table",
]
