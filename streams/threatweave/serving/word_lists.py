"""The word lists that a bundle's models were trained with.

They decide what a model is shown, so the manifest holds a copy, and serving reads that.
"""

from threatweave.lexicons import Lexicon, lexicon_on_file

WordLists = dict[str, Lexicon]
"""By subject."""

# A subject stands under the first model that reads it. Those trained later take it as it is.
SUBJECTS = {
    "encoder": ("sentences",),
    "conre": ("owners",),
    "names": ("names", "countries", "regions", "sectors"),
    "indicators": ("verdicts", "sections", "roles", "files", "hints"),
}


def lists_for_new(*models: str) -> WordLists:
    """The files' lists, for models that are being trained."""
    return {subject: lexicon_on_file(subject) for model in models for subject in SUBJECTS[model]}
