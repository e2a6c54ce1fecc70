"""The word lists that a bundle's models were trained with.

They decide what a model is shown, so the manifest holds a copy, and serving reads only that.
"""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from threatweave.lexicons import Lexicon, lexicon


class WordLists(Struct, frozen=True):
    sentences: Lexicon
    owners: Lexicon

    @classmethod
    def from_lexicons(cls) -> Self:
        return cls(lexicon("sentences"), lexicon("owners"))

    def for_new_conre(self) -> Self:
        """With the lexicons' `owners`. The `sentences` stay, since the other models read them."""
        return replace(self, owners=lexicon("owners"))
