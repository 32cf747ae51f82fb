"""The one reader and writer of users' tables.

`sources` opens any table as parts, and `writing` opens any output. Each format has its module.
Text goes through `records` (whole rows of UTF-8, with their line numbers) and `layout` (delimiter
and header). `cells` reads a column as text, and `numbers` as numbers.
"""
