"""One scale of risk for every kind of release: the share of an attacker's doubt that a release removes.

An attacker believes something about one person with probability p. After seeing the release he believes it
with probability q. The risk is (q − p) / (1 − p), for the worst-off person and the worst outcome: 0 if he
learns nothing, 1 if he becomes certain. What differs between kinds is the attacker, so pages always name him.

**A release with an ε** holds against any attacker, who hesitates between the two tables of its adjacency.

- Ceiling. On two adjacent tables, an (ε, δ)-private release is a mixture: with probability δ it may tell
  all, and otherwise no outcome is over e^ε times likelier on one table than on the other (Kairouz, Oh and
  Viswanath 2015). From p = 1/2, such an outcome gives q ≤ e^ε / (1 + e^ε), a risk of tanh(ε/2). Counting
  the rest as certainty gives δ + (1 − δ) tanh(ε/2). With δ > 0 that bounds the average over the outcomes,
  and a rare one may pass it: those over e^(ε + x) times likelier have probability at most δ / (1 − e^−x).
- Other odds. The ceiling does not hold for them: if he is nearly sure already, an outcome can remove the
  share 1 − e^−ε of his doubt. But it bounds the total variation V between the two outputs. So, under
  substitution, a guess of her record that is right with probability p without the release, among any number
  of answers, is right with probability at most p + (1 − p) V with it: each answer but the likeliest gains
  at most V.
- Floor. A floor of ε says that some outcome is e^ε times likelier on one table, even after δ is taken off.
  Whoever sees it moves from 1/2 to e^ε / (1 + e^ε). This is why the scale takes the worst outcome and not
  the average one: a floor on ε proves nothing about the average.

Both ends rest on ε and δ alone, so equal guarantees look equal, and a larger ε always looks worse. Gaussian
noise does better on average, but crediting it would put a model's ceiling below its own floor.

**An anonymised table** has no such bound: whoever knows the other records learns hers. Its ceiling holds only
against an attacker who knows her quasi-identifiers and how common each sensitive value is. He asks which row
is hers, and what each sensitive column holds for her; the ceiling is the greatest risk
(`kinds/tables/standing.py`). What he learns from her group includes what is true of people like her, which
an ε does not count.

**A model that was trained elsewhere** has no ceiling. If no score were over r times likelier for members than
for others, or the reverse, an attack's AUC would be at most r / (1 + r). So 2 AUC − 1 is a floor.
"""

import math

from leakspan.core import checks
from leakspan.core.guarantee import Evidence
from leakspan.report.words import Text, percent, percent_down, percent_up, say

RISK_EXPLAINED = say(
    "Risk is the share of an attacker's doubt about one person that a release can remove: at {none} he "
    "learns nothing, at {half} a coin toss becomes three chances in four, and at {all} he is certain. For "
    "an ε, he starts from a coin toss.",
    "Le risque est la part du doute d'un attaquant sur une personne qu'une diffusion peut lever : à {none} "
    "il n'apprend rien, à {half} une chance sur deux en devient trois sur quatre, à {all} il est certain. "
    "Pour un ε, il part d'une chance sur deux.",
    none=percent(0),
    half=percent(0.5),
    all=percent(1),
)

_DIGITS = 2
_HIGHEST_OF_TWO_DIGITS = 0.99


def risk_ceiling(epsilon: float, delta: float = 0) -> float:
    """The greatest risk that a guarantee of `epsilon` and `delta` allows, from 0 to 1.

    This is the scale of the officer's page, which `RISK_EXPLAINED` puts in plain words.

    Example:

        >>> round(risk_ceiling(1, 1e-6), 2)
        0.46
    """
    checks.share("delta", delta)
    lifted = 1.0 if epsilon == math.inf else math.tanh(checks.non_negative("epsilon", epsilon) / 2)
    return min(delta + (1 - delta) * lifted, 1.0)


def risk_floor(floor: Evidence) -> float:
    return math.tanh(floor.epsilon / 2)


def largest_epsilon(risk: float, delta: float) -> float:
    """The inverse of `risk_ceiling`. It is 0 if `delta` alone is too much."""
    return math.inf if risk >= 1 else 2 * math.atanh(max(risk - delta, 0) / (1 - delta))


def doubt_removed(before: float, after: float) -> float:
    """The risk, for a belief that goes from the probability `before` to `after`."""
    return max(after - before, 0) / (1 - before) if before < 1 else 0.0


def at_most(risk: float) -> Text:
    return percent_up(risk, _DIGITS + (risk > _HIGHEST_OF_TWO_DIGITS))


def at_least(share: float) -> Text:
    return percent_down(share, _DIGITS)
