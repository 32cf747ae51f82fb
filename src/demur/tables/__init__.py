"""The one reader and writer of users' tables.

`sources` opens any table as parts, and `writing` opens any output. Each format has its module:
`csv_file` and `csv_output`, `workbook` and `workbook_output`, `json_lines`, `parquet`, `frames`.
Text goes through `text` (bytes to UTF-8), `layout` (delimiter and header) and `records` (whole
rows, with their line numbers). `cells` reads a column as text, and `number_columns` as numbers.
"""
