"""Where things are in a dossier, relative to its folder. These names are part of the stored format."""

from dataclasses import dataclass

REPORT = "report.html"
RELEASE = "release"
DATA_SHEET = "release/data-sheet.html"
FINDINGS = "evidence/findings.json"
FIGURES = "evidence/figures.json"
LEDGER_EXTRACT = "evidence/ledger.json"

# In a release's own folder.
TABLE = "table.csv"
MODEL_CARD = "model-card.html"
OUTPUT = "output.json"
PROGRAM = "program.py"

# In the folder of a release's evidence.
ANSWER = "ledger-answer.bin"
RECIPE = "recipe.json"
SCORES = "scores.json"
CERTIFICATE = "certificate.json"


def child_file(name: str) -> str:
    """A child table, beside `TABLE`."""
    return f"table-{name}.csv"


class Kind(str):
    """The key of a kind of release: its heading in a plan, and its folder in a dossier.

    It is text, since the list of kinds is open. `value` and `name` read as an enum member's do.
    """

    @property
    def value(self) -> str:
        return str(self)

    @property
    def name(self) -> str:
        return self.upper()


@dataclass(frozen=True)
class Place:
    """One release of a plan, and the folders that it has in the dossier."""

    kind: Kind
    name: str
    withheld: bool = False

    @property
    def key(self) -> str:
        return f"{self.kind}.{self.name}"

    @property
    def evidence(self) -> str:
        return f"evidence/{self.kind}/{self.name}"

    @property
    def release(self) -> str:
        return f"{self.evidence}/withheld" if self.withheld else f"{RELEASE}/{self.kind}/{self.name}"
