"""A plan's table is written as its input was, and `check` reads it back."""

import pytest

from leakspan.dossier import check, run

SCHEMA = """
[columns.age]
type = "number"
role = "quasi"
[columns.code]
type = "number"
role = "sensitive"
[columns.seen]
type = "date"
role = "sensitive"
[columns.ward]
type = "category"
role = "sensitive"
values = ["Réa", "Urgences"]
aliases = { ICU = "Réa" }
[columns.rate]
type = "number"
role = "other"
"""
PLAN = 'title = "Codes"\ntable = "in.csv"\nschema = "schema.toml"\n[tables.open]\nk = 3\nl = 2\n'
PLAN += 'label = "ward"\ntest = "in.csv"\n'
LINES = [
    f"{age};{rest}"
    for age in ("30,5", "41")
    for rest in (
        "250,00;31/01/2024;NA;12%",
        "250,0;2024-01-31;Réa;-5%",
        "401,90;13/02/2024;Urgences;NA",
        "?;13/02/2024;ICU;1,50",
    )
]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_table_keeps_its_dialect_and_its_cells(tmp_path, encoding):
    lines = ["age;code;seen;ward;rate", *LINES, ""]
    (tmp_path / "in.csv").write_bytes("\r\n".join(lines).encode(encoding))
    (tmp_path / "schema.toml").write_text(SCHEMA)
    (tmp_path / "plan.toml").write_text(PLAN)
    run(tmp_path / "plan.toml", out=tmp_path / "dossier")
    (table,) = (tmp_path / "dossier").rglob("table.csv")
    assert sorted(table.read_bytes().decode(encoding).split("\r\n")) == sorted(lines)
    assert check(tmp_path / "dossier").passed
    assert "Error of two-way tables" in (tmp_path / "dossier" / "report.html").read_text()
