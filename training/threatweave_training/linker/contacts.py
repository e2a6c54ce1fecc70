"""Real pages with model-labelled owners: READMEs, team lists, notices and list mail.

The pages are their publishers', and come from the data folder. They name real people, so our
labels hold only digests, and a digest of an identifier cannot be tested without its page.
"""

import gzip
import hashlib
from pathlib import Path

import msgspec
from msgspec import Struct

from threatweave.domain.documents import ContentType
from threatweave.domain.entities import IDENTIFIER_TYPES, Identifier
from threatweave.domain.errors import SetupError
from threatweave.extract.rules import RuleExtractor
from threatweave_training.datasets.examples import OWN_DATA, Split
from threatweave_training.linker.pages import FilledPage, open_page

CONTACTS_FILE = Path("contacts", "pages.jsonl.gz")
"""In the data folder. It has no download, since the pages' paths name people too."""

_LABELS = OWN_DATA / "contacts.jsonl"
_DEV_REPOSITORIES = (
    *("imagej/pipermail", "gprana/READMEClassifier", "Polkadot-Fast-Grants/apply"),
    *("chainreactors/picker", "kubernetes/community", "dromara/dromara.github.io"),
    "cosname/cosx.org",
)


class _PageLabels(Struct):
    repo: str
    page: str
    owners: list[list[str]]
    """Each owner's identifiers. One whose owner the page leaves open is in no list."""

    @property
    def split(self) -> Split:
        return "dev" if self.repo in _DEV_REPOSITORIES else "test"


class _RealPage(Struct):
    content: str
    content_type: ContentType


def contact_digest(content: str, identifier: Identifier | None = None) -> str:
    """Of a page, or of an identifier on it."""
    parts = [content, identifier.type, identifier.value] if identifier else [content]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[: 8 if identifier else 12]


def contact_pages(split: Split, data_dir: Path) -> list[FilledPage]:
    """No repository is in both splits. A page's owners cover what today's rules find in it."""
    if not (path := data_dir / CONTACTS_FILE).is_file():
        raise SetupError(f"{path} is missing, and has no download: see docs/conre.md")
    data = gzip.decompress(path.read_bytes())
    rows = msgspec.json.Decoder(_RealPage).decode_lines(data)
    by_digest = {contact_digest(row.content): row for row in rows}
    rules, pages = RuleExtractor(), []
    for labels in msgspec.json.Decoder(_PageLabels).decode_lines(_LABELS.read_bytes()):
        if labels.split != split or not (row := by_digest.get(labels.page)):
            continue
        page = FilledPage(row.content, row.content_type, {}, is_real=True)
        owners = {digest: str(n) for n, digests in enumerate(labels.owners) for digest in digests}
        found = (f for f in rules.find(open_page(page).text) if f.type in IDENTIFIER_TYPES)
        for identifier in dict.fromkeys(Identifier(each.type, each.value) for each in found):
            if owner := owners.get(contact_digest(row.content, identifier)):
                page.owners[identifier] = owner
        pages.append(page)
    return pages
