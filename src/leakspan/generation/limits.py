"""Limits of a synthetic table."""

from leakspan.core.limits import Limit

COLUMNS = Limit(100, "modelled columns in a synthetic table")
CELLS = Limit(50_000_000, "cells in a synthetic table")
MAX_ROWS = Limit(100, "rows that a person counts for in a synthetic table")
EPSILON_RANGE = (0.01, 100)
LEAST_DELTA = 1e-30
