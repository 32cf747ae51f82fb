"""The one reader and writer of users' tables.

A CSV file goes through `text` (bytes to UTF-8), `dialect` (delimiter and header), `records`
(whole rows, with their line numbers) and `csv_file` (cells). `sources` opens that or any other
kind of table. `cells` reads a column as text, and `number_cells` as numbers.
"""
