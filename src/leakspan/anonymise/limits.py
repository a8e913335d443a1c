"""Limits of size for tables to measure and anonymise."""

from leakspan.core.limits import Limit

QUASI_IDENTIFIERS = Limit(200, "quasi-identifiers")
HIERARCHY_BYTES = Limit(256 * 2**20, "bytes in a hierarchy file")
HIERARCHY_LEVELS = Limit(64, "levels in a hierarchy")
KEY_BYTES = Limit(2**16, "bytes in a key file")
SHIFT_DAYS = Limit(36_500, "days to shift a date by")
COLUMN_SETS = Limit(20_000, "sets of columns to rank")
POPULATION = Limit(10**12, "people in a population")
RECIPE_CELLS = Limit(5_000_000, "cells in the recipe of a local recoding")
DISTINCT_ROWS = Limit(10_000_000, "distinct rows to fetch from an engine")
