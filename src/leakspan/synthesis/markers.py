"""What plain functions call to tell `synthesise` something."""


def budget_left(answers: int | None = None) -> bool:
    """Mark a loop that should run until the privacy budget is spent.

    `synthesise` replaces the call by a counter, so that the budget pays for `answers` of the loop's most
    expensive iteration. By default that is the function's one unused parameter, or else 10. In plain code,
    which has no budget to spend, the call is always true.

    Example:

        >>> for value in q:
        ...     if not budget_left(5):
        ...         break
        ...     above.append(value > threshold)
    """
    return True
