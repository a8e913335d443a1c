"""A plan in the ledger's next period."""

import pytest

from leakspan.dossier import check, price_plan, run
from leakspan.ledger import open_ledger, renew_ledger
from tests.dossier.parts import BUDGET

RELEASES = """
[synthetic.rows]
epsilon = 1
attack_runs = 2
[bulletins.figures]
statements = "-- name: all\\nSELECT COUNT(*) FROM data;"
epsilon = 1
attack_trials = 100
[models.score]
model = "scorecard"
label = "default"
epsilon = 1
audit_runs = 10
"""


@pytest.mark.slow
def test_unchanged_releases_stay_free_under_another_cap_though_their_default_delta_follows_it(plan):
    file = plan(BUDGET, RELEASES)
    first = run(file, out=file.parent / "first")
    renew_ledger(first.ledger, epsilon=3, delta=2e-5, period="next")
    file.write_text(file.read_text().replace("epsilon = 4", "epsilon = 3").replace("1e-5", "2e-5"))
    second = run(file, out=file.parent / "second")
    assert len(open_ledger(first.ledger).statement().paid) == 3
    assert check(second.folder).passed

    file.write_text(file.read_text().replace("COUNT(*)", "COUNT(*) AS n"))
    changed = [quote for quote in price_plan(file).quotes if not quote.paid]
    assert [(quote.name, quote.guarantee.delta) for quote in changed] == [("figures", 2e-6)]
