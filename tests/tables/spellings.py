"""Cells and what they must read as, with a decimal comma and the day first."""

from dataclasses import dataclass
from datetime import date

from leakspan.tables.schema import Column


@dataclass
class Cases:
    column: Column
    spellings: dict
    kept: tuple = ()

    @property
    def cells(self):
        return [*(cell for cells in self.spellings.values() for cell in cells), *self.kept]

    @property
    def values(self):
        return [*(value for value, cells in self.spellings.items() for _ in cells), *self.kept]


CATEGORIES = Cases(
    Column(
        values=[
            "employé",
            "self-employed",
            "Œuvre",
            "pêche",
            "péché",
            "A",
            "A-",
            "n/a",
            "Na",
            "Москва",
            "2",
            "01",
            "2.5",
            "1000",
            "1-2",
        ],
        missing=[-9, "unknown"],
        aliases={"indépendant": "self-employed", "NULL": "A"},
    ),
    {
        "employé": ["employé", "EMPLOYÉ", "employe", "employe\u0301", "\u00a0Employe  "],
        "self-employed": [
            "Self Employed",
            "self_employed",
            "self – employed",
            "self\u00a0 employed",
            "INDEPENDANT",
        ],
        "Œuvre": ["oeuvre", "œuvre"],
        "pêche": ["pêche", "pe\u0302che"],
        "péché": ["péché"],
        "A": ["a", "NULL"],
        "A-": ["a-", "A −"],
        "n/a": ["n/a", "N/A"],
        "Na": ["na"],
        "Москва": ["МОСКВА"],
        "2": ["02", "2.0", "2,00", "002.000"],
        "01": ["1", "1.0", "001"],
        "2.5": ["2,5", "2.50", "02.5"],
        "1-2": ["1 - 2"],
        None: ["-9", "-9.0", "−9", "Unknown", "NA", ""],
    },
    kept=("PECHE", "A+", "A--", "-2", "20", "12", "9", "2,000", "1.000", "selfemployed", "Other"),
)
NUMBERS = Cases(
    Column(bounds=[0, 150_000], step=1, missing=[-9, 99999, "N"]),
    {
        74460.0: [
            "74460",
            "74460.0",
            "74460,00",
            "74 460",
            "74\u202f460",
            "74.460",
            "74,460",
            "74,460.00",
            "074460",
            "74.460,00",
            "74'460",
            "74460 €",
            "74460 euros",
            "$74,460",
            "7,446E+04",
            "7.446e4",
            "+74460",
        ],
        7440.8: ["7440,8", "7440.8", "7440,800"],
        740.125: ["740,125"],
        0.125: ["0,125", "0.125", "12,5 %"],
        -12.0: ["(12)", "12-", "−12", "-１２"],
        None: ["-9", "-9,0", "99 999", "N", "inf", "1,2,3", "12 kg", "-"],
    },
)
DATES = Cases(
    Column(type="date", missing=[date(9999, 12, 31), "01/01/1900"]),
    {
        date(1990, 12, 27): [
            "27/12/1990",
            "27.12.90",
            "1990-12-27",
            "1990/12/27 8:05",
            "19901227",
            "27DEC1990",
            "27DEC1990:00:00:00",
            "27 décembre 1990",
            "Thursday, December 27th, 1990",
            "33234",
        ],
        date(2024, 2, 1): ["1/2/24", "2024-2-1", "1er FÉVR. 2024", "2024-02-01T10:00:00Z"],
        None: [
            "31/12/9999",
            "1900-01-01",
            "31/02/1990",
            "90-12-27",
            "1 foo 2024",
            "2024-02-01 or so",
            "0000-01-01",
        ],
    },
)
POSTCODES = Cases(
    Column(type="postcode", missing=["99999"]),
    {"01000": ["1000", "1 000", "1000.0"], "75011": ["75 011", "75011,00"], None: ["99 999"]},
    kept=("2A004",),
)
KEYS = Cases(
    Column(type="number", missing=[0]),
    {"7": ["7", "7.0", " 7", "7,00", "\u00a07\t"], None: ["0", "0.0", "NULL"]},
    kept=("007", "70", "7.1", "7.10", "7.000", "a7", "A7", "12345678901234567891"),
)
