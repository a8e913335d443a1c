"""Limits on tables and schemas."""

from leakspan.core.limits import Limit

TOML_BYTES = Limit(16 * 2**20, "bytes in a schema or plan")
TABLE_BYTES = Limit(8 * 2**30, "bytes in a text table read into memory")
COLUMNS = Limit(20_000, "columns in a table")
TABLE_CELLS = Limit(1_000_000_000, "cells in a text table read into memory")
GZIP_EXPANSION = Limit(500, "bytes unpacked for each byte of a gzip or zip file")
WORKBOOK_BYTES = Limit(2 * 2**30, "bytes in an unpacked workbook")
SHEET_CELLS = Limit(100_000_000, "cells in the rectangle that a sheet uses")
EXCEL_ROWS = Limit(2**20 - 1, "rows for an Excel sheet")
EXCEL_COLUMNS = Limit(2**14, "columns for an Excel sheet")
EXCEL_CHARACTERS = Limit(32_767, "characters for an Excel cell")
