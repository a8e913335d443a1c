"""The rows and runs that give the best floor in a few seconds."""

import math

from leakspan.training.networks.network import layer_shapes
from leakspan.training.networks.recipe import Recipe

# The ceiling holds for every table, so a small one is a fair test. It is also the hardest: few other
# records undo the canary's push, and the time that they would take goes into more runs.
BEST_ROWS = 30

_FEWEST_RUNS, _MOST_RUNS = 2500, 20_000
_PRODUCTS_PER_CANARY = 5e10
_ROWS_PER_NOISE_DRAW = 10


def affordable_runs(recipe: Recipe, inputs: int, classes: int, rows: int) -> int:
    """Counted in arithmetic and not by the clock, so that a seed gives the same audit on any machine."""
    weights = sum(map(math.prod, layer_shapes(recipe, inputs, classes)))
    products = recipe.steps * weights * (recipe.sampling_rate * rows + _ROWS_PER_NOISE_DRAW)
    return int(min(max(round(_PRODUCTS_PER_CANARY / products, -2), _FEWEST_RUNS), _MOST_RUNS))
