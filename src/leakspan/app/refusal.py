"""The app's own errors, which speak both languages. Those of the library are in English."""

from leakspan.core.errors import InputError
from leakspan.report.words import Language, Words, say, spoken


class Refusal(InputError):
    def __init__(self, words: Words, *, about: str | None = None) -> None:
        super().__init__(spoken(words, Language.EN), about=about)
        self.words = words


def unexpected(error: Exception) -> Refusal:
    """Another library's message may quote a cell, so only its type is named."""
    words = say(
        "leakspan failed unexpectedly ({name}). The window that started the app shows where.",
        "leakspan a échoué de façon imprévue ({name}). La fenêtre qui a lancé l'application indique où.",
        name=type(error).__name__,
    )
    return Refusal(words)
