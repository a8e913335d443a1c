"""Private scorecards: a table of points for each column, and for a few pairs of columns."""
