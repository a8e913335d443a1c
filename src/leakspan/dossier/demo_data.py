"""Invented French loan applicants and an electoral roll, for the demo and the docs.

Every person is drawn at random: names are paired from common ones, and e-mails are at example.org.
"""

import datetime
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leakspan.core import checks
from leakspan.core.files import PathLike, check_output_file, write_text
from leakspan.core.limits import Limit
from leakspan.core.randomness import simulator
from leakspan.tables.write import write_table

PEOPLE = Limit(5_000_000, "synthetic people")
_TODAY = datetime.date(2025, 1, 1)
_SHARE_ON_ROLL = 0.85
_OTHER_VOTERS_PER_APPLICANT = 2

# Each branch has its share of the applicants, and its postcodes from the most to the least common.
_BRANCHES = {
    "Paris": (18, "75011 75015 75018 75020 75013 92100 93100 94300"),
    "Lyon": (13, "69003 69007 69008 69100 69200 69500"),
    "Marseille": (11, "13008 13013 13005 13100 13400"),
    "Toulouse": (9, "31000 31200 31400 31700 31770"),
    "Lille": (9, "59000 59100 59200 59650 62000"),
    "Bordeaux": (8, "33000 33200 33600 33700"),
    "Nantes": (8, "44000 44300 44400 44800"),
    "Nice": (7, "06000 06200 06400 06600"),
    "Strasbourg": (6, "67000 67100 67200 67300"),
    "Valence": (5, "26000 26200 26100 07100 07500"),
    "Bourg-en-Bresse": (3, "01000 01100 01500"),
    "Ajaccio": (3, "20000 20090 20200 20137"),
}
# Each job has its share of those who work, its median income, and its effect on the log-odds of default.
_JOBS = {
    "employee": (27, 24_000, 0.0),
    "worker": (19, 23_000, 0.2),
    "technician": (20, 32_000, -0.1),
    "manager": (16, 54_000, -0.3),
    "self-employed": (8, 34_000, 0.5),
    "farmer": (2, 25_000, 0.1),
    "unemployed": (8, 13_000, 0.8),
    "student": (0, 9_000, 0.3),
    "retired": (0, 22_000, -0.3),
}
_WOMEN = """
    Marie Nathalie Isabelle Sylvie Catherine Françoise Sandrine Sophie Céline Julie Aurélie Camille Émilie
    Laura Léa Manon Chloé Inès Sarah Hélène Claire Nadia Fatima Élodie Anaïs Pauline Lucie Margaux
"""
_MEN = """
    Jean Philippe Michel Alain Nicolas Christophe Pierre Stéphane David Frédéric Julien Sébastien Thomas
    Alexandre Maxime Lucas Hugo Théo Antoine Karim Mehdi Jérôme Benoît Loïc Vincent Mathieu Romain Noé
"""
_SURNAMES = """
    Martin Bernard Thomas Petit Robert Richard Durand Dubois Moreau Laurent Simon Michel Lefèvre Leroy
    Roux Bertrand Morel Fournier Girard Bonnet Dupont Lambert Fontaine Rousseau Muller Faure André Mercier
    Blanc Guérin Boyer Garnier Chevalier Legrand Gauthier Garcia Perrin Robin Clément Morin Nguyen Henry
    Roussel Masson Marchand Duval Denis Dumont Lemaire Noël Meyer Dufour Meunier Brun Blanchard Giraud
    Joly Rivière Benali Diallo Pereira Rossi Traoré Haddad Schmitt Colin Vidal Caron Picard Fabre Aubert
    Luciani
"""

_SCHEMA = """\
# Public facts about the synthetic loan applicants. They are the generator's own limits and lists,
# fixed before any person was drawn.
format = 1
people = {people}
country = "FR"

[columns.customer_id]
role = "identifier"
type = "text"

[columns.name]
role = "identifier"
type = "text"

[columns.email]
role = "identifier"
type = "text"

[columns.birth_date]
role = "quasi"
type = "date"
bounds = [1940-01-01, 2007-01-01]

[columns.sex]
role = "quasi"
type = "category"
values = ["F", "M"]

[columns.postcode]
role = "quasi"
type = "postcode"

[columns.branch]
role = "other"
type = "category"
values = [
    {branches},
]

[columns.job]
role = "other"
type = "category"
values = [
    {jobs},
]

[columns.income]
role = "other"
type = "number"
bounds = [0, 150000]
step = 1

[columns.account_balance]
role = "other"
type = "number"
bounds = [-5000, 50000]
step = 0.01

[columns.overdrafts]
role = "other"
type = "number"
bounds = [0, 12]
step = 1

[columns.card_payments]
role = "other"
type = "number"
bounds = [0, 150]
step = 1

[columns.loan_amount]
role = "other"
type = "number"
bounds = [1000, 75000]
step = 1

[columns.default]
role = "sensitive"
type = "category"
values = ["no", "yes"]
"""


@dataclass(frozen=True, eq=False)
class Population:
    """`pairs` is the truth for a linkage attack: the `applicant` and `voter` rows, from 0, of one person."""

    applicants: pl.DataFrame
    electoral_roll: pl.DataFrame
    pairs: pl.DataFrame


@dataclass(frozen=True)
class ExampleFiles:
    applicants: Path
    schema: Path
    electoral_roll: Path


def population(people: int = 5000, *, seed: int = 0) -> Population:
    """`people` applicants, and a roll that holds most of them among twice as many other voters."""
    PEOPLE.check(checks.whole("people", people, least=1))
    random = simulator(seed, "synthetic population")
    everyone = _identities(people * (1 + _OTHER_VOTERS_PER_APPLICANT), random)
    applicants = _applicants(everyone.head(people), random)
    registered = np.flatnonzero(random.random(people) < _SHARE_ON_ROLL)
    voters = random.permutation(np.concatenate([registered, np.arange(people, everyone.height)]))
    pairs = pl.DataFrame({"applicant": voters, "voter": np.arange(len(voters))})
    return Population(
        applicants,
        everyone[voters].select("name", "birth_date", "sex", "postcode"),
        pairs.filter(pl.col("applicant") < people).sort("applicant"),
    )


def schema_text(people: int = 5000) -> str:
    """The checked schema of the applicants, as TOML."""
    branches, jobs = (",\n    ".join(f'"{name}"' for name in sorted(names)) for names in (_BRANCHES, _JOBS))
    return _SCHEMA.format(people=people, branches=branches, jobs=jobs)


def write_examples(
    folder: PathLike, people: int = 5000, *, seed: int = 0, force: bool = False
) -> ExampleFiles:
    """Write applicants.csv, applicants.toml and electoral_roll.csv in `folder`."""
    names = ("applicants.csv", "applicants.toml", "electoral_roll.csv")
    files = ExampleFiles(*(check_output_file(Path(folder, name), force=force) for name in names))
    drawn = population(people, seed=seed)
    write_table(drawn.applicants, files.applicants, force=force)
    write_text(files.schema, schema_text(people), force=force)
    write_table(drawn.electoral_roll, files.electoral_roll, force=force)
    return files


def _identities(count: int, random: np.random.Generator) -> pl.DataFrame:
    is_woman = random.random(count) < 0.51
    first_names = np.where(is_woman, random.choice(_WOMEN.split(), count), random.choice(_MEN.split(), count))
    ages = 18.1 + 66 * random.beta(1.7, 2.6, count)
    places = [
        (branch, postcode, share / (rank + 2) / sum(1 / (n + 2) for n in range(len(postcodes.split()))))
        for branch, (share, postcodes) in _BRANCHES.items()
        for rank, postcode in enumerate(postcodes.split())
    ]
    homes = pl.DataFrame(places, schema=["branch", "postcode", "weight"], orient="row")
    homes = homes[_weighted(homes["weight"].to_numpy(), count, random)]
    return pl.DataFrame(
        {
            "name": pl.Series(first_names) + " " + pl.Series(random.choice(_SURNAMES.split(), count)),
            "birth_date": np.datetime64(_TODAY) - (ages * 365.25).astype("timedelta64[D]"),
            "sex": np.where(is_woman, "F", "M"),
            "postcode": homes["postcode"],
            "branch": homes["branch"],
            "age": ages,
        }
    )


def _applicants(identities: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    count, age = identities.height, identities["age"].to_numpy()
    shares, median_incomes, job_effects = np.array(list(_JOBS.values())).T
    jobs = list(_JOBS)
    job = _weighted(shares, count, random)
    job[age < random.normal(22, 2, count)] = jobs.index("student")
    job[age > random.normal(63, 2, count)] = jobs.index("retired")

    # How stretched someone's budget is shows in their banking habits, and drives default.
    strain = random.normal(size=count)
    seniority = 0.012 * (np.minimum(age, 55) - 42)
    income = np.clip(median_incomes[job] * random.lognormal(seniority, 0.28), 0, 150_000)
    balance = income * (0.11 * random.lognormal(-0.5 * strain, 0.7) - 0.025 * np.maximum(strain + 0.5, 0))
    overdrafts = np.minimum(random.poisson(np.exp(0.85 * strain + 0.1)), 12)
    card_payments = random.poisson(random.gamma(6, 6, count) * (income / 28_000) ** 0.3 * (45 / age) ** 0.5)
    loan = np.clip(
        np.round(11_000 * (income / 28_000) ** 0.5 * random.lognormal(0, 0.6, count), -2), 1000, 75_000
    )
    log_odds = -2.3 + 1.7 * strain + 0.9 * np.log(loan / income / 0.4) + job_effects[job] - 0.015 * (age - 44)

    numbers = 100_000 + random.choice(20 * count, count, replace=False)
    return identities.select(
        pl.Series("customer_id", [f"C{number}" for number in numbers]),
        "name",
        pl.Series("email", list(map(_email, identities["name"], range(1, count + 1)))),
        "birth_date",
        "sex",
        "postcode",
        "branch",
        job=pl.Series(jobs).gather(job),
        income=np.round(income, -1).astype(np.int64),
        account_balance=np.round(np.clip(balance, -5000, 50_000), 2),
        overdrafts=overdrafts,
        card_payments=np.minimum(card_payments, 150),
        loan_amount=loan.astype(np.int64),
        default=pl.Series(np.where(random.logistic(size=count) < log_odds, "yes", "no")),
    )


def _weighted(weights: NDArray[Any], count: int, random: np.random.Generator) -> NDArray[np.int64]:
    return random.choice(len(weights), count, p=weights / weights.sum())


def _email(name: str, number: int) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return f"{plain.lower().replace(' ', '.')}{number}@example.org"
