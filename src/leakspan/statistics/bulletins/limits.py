"""Limits of a bulletin. All concern its statements and the schema, never the data."""

from leakspan.core.limits import Limit

FILE_BYTES = Limit(4 * 2**20, "bytes in a bulletin's statements")
TABLES = Limit(1_000, "tables in a bulletin")
CELLS = Limit(2_000_000, "cells in a bulletin's tables and their margins")
