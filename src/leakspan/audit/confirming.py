"""An attack withholds a release only if it can do it again.

A floor holds at 95 %. Where the ceiling is exact and the attack is the best there is, as for a count or a
scorecard, up to one floor in twenty then passes the ceiling of a correct release, perhaps a paid one.
"""

from collections.abc import Callable
from typing import TypeVar

from leakspan.core.progress import announce
from leakspan.core.randomness import simulator

Attacked = TypeVar("Attacked")

ATTEMPTS = 4


def confirmed(
    attack: Callable[[int | None], Attacked],
    refutes: Callable[[Attacked], bool],
    seed: int | None,
) -> Attacked:
    """The first result that does not refute the guarantee, or else the last. `attack` takes a seed.

    The attempts are independent, so a correct release is withheld with probability at most α⁴ ≤ 7 in a
    million. A fault that one attempt finds with probability π is found with π⁴.

    The floor keeps its confidence. If the guarantee is true, every refuting result is wrong, so the result
    given is wrong only if the first was. If it is false, a floor under the ceiling is under the true ε.
    """
    found = attack(seed)
    for attempt in range(2, ATTEMPTS + 1):
        if not refutes(found):
            break
        announce(f"The attack passed the ceiling, perhaps by chance. Attempt {attempt} of {ATTEMPTS}")
        found = attack(None if seed is None else int(simulator(seed, f"attempt {attempt}").integers(2**48)))
    return found
