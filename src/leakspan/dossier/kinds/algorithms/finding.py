"""What is stored about a synthesised algorithm."""

from leakspan.dossier.parts import PrivateFinding


class AlgorithmFinding(PrivateFinding):
    """`noise` pairs each value that gets noise with the size that the noise stays under 95 % of the time.

    For a function of records it holds the root mean square error on made-up people, if that was measured.

    `witness_counts` are how often the probe's event came on the likelier input and on the rarer.
    """

    function: str
    noise: tuple[tuple[str, float], ...]
    witness_counts: tuple[int, int]
