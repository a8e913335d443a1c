"""The app's own errors, which speak both languages. Those of the library are in English."""

from leakspan.core.errors import InputError
from leakspan.report.words import Language, Words, spoken


class Refusal(InputError):
    def __init__(self, words: Words, *, about: str | None = None) -> None:
        super().__init__(spoken(words, Language.EN), about=about)
        self.words = words
