"""What is audited. Every setting was fixed on pilot seeds, before the first run on `SEED`."""

from dataclasses import dataclass, replace

from leakspan.training import Recipe

SEED = 2511
EPSILON = 10
RATES = (1.0, 0.25, 0.0625)
CANARIES = {
    "worst-case": "S1",
    "gradient": "S2",
    "crafted": "S3",
    "mislabelled": "S4",
    "natural": "S5",
    "searched": "searched",
    "steered": "steered",
}


@dataclass(frozen=True)
class Study:
    """One model on `rows` records, audited at each of `rates`. The features are multiplied by `scale`.

    `fresh_weights` and `in_range` are the options of `audit`.
    """

    name: str
    dataset: str | None
    rows: int
    recipe: Recipe
    scale: float = 1
    runs: int = 2500
    rates: tuple[float, ...] = RATES
    canaries: tuple[str, ...] = tuple(CANARIES)
    fresh_weights: bool = False
    in_range: bool = False

    @property
    def title(self) -> str:
        return self.name if self.dataset else f"{self.name}, T = {self.recipe.steps}"

    def with_recipe(self, **settings: float | str) -> "Study":
        return replace(self, recipe=replace(self.recipe, **settings))


_VIT = Study("ViT head", "cifar10", 500, Recipe("logistic", steps=100, learning_rate=0.01, clip=1))
# MiniLM's features have length 1, so unscaled they would leave half of every gradient to the bias.
_SENTENCE = Study(
    "Sentence head", "sst2", 5000, Recipe("logistic", steps=100, learning_rate=0.3, clip=1), scale=10
)
_MLP = Recipe("mlp", hidden=8, optimiser="adam", steps=100, learning_rate=0.02, clip=1)
_LOCATION = Study("Location30 MLP", "location30", 1000, _MLP, rates=(1.0, 0.25))
_BANK = replace(
    _LOCATION.with_recipe(hidden=32, optimiser="sgd", learning_rate=1), name="Bank MLP", dataset="bank"
)
_TANH = _BANK.with_recipe(activation="tanh", optimiser="adam", learning_rate=0.01)
_STEERED_ALONE = {"canaries": ("steered",), "rates": (1.0,)}

STUDIES = {
    "vit": _VIT,
    "sentence": _SENTENCE,
    "mlp": _LOCATION,
    "bank": _BANK,
    "bank-tanh": replace(_TANH, name="Bank tanh, fresh weights", fresh_weights=True),
    "bank-slow": replace(_BANK.with_recipe(learning_rate=0.1), name="Bank MLP, η = 0.1", **_STEERED_ALONE),
    "bank-in-range": replace(_BANK, name="Bank MLP, in range", in_range=True, **_STEERED_ALONE),
    "vit-fast": replace(_VIT.with_recipe(learning_rate=0.1), name="ViT head, η = 0.1", rates=(0.25,)),
    # With one output, a clip of 1/√2 cuts the same gradients as the paper's 1 does with two.
    "sentence-unscaled": replace(
        _SENTENCE.with_recipe(learning_rate=1, clip=0.7),
        name="Sentence head, unscaled",
        scale=1,
        runs=1000,
        rates=(1.0,),
    ),
    "worst-case": Study("No data", None, 0, Recipe(steps=500), runs=50_000, canaries=("worst-case",)),
}
