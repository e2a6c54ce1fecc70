"""A simulated underground with known owners, as the evidence records that its pages would give.

Wrong groups get the same scores as right ones, so the score gives nothing away.
"""

import hashlib
import random
from collections.abc import Iterator
from dataclasses import dataclass

from threatweave.domain.clusters import Group, PageEvidence
from threatweave.domain.entities import WALLET_TYPES
from threatweave.domain.events import stable_id
from threatweave.state.compacted import now_ms

TYPES = ("telegram", "email", "bitcoin", "jabber", "tox", "monero", "qq", "phone", "discord")
TYPE_WEIGHTS = (25, 18, 18, 10, 7, 7, 5, 5, 5)
SIZES, SIZE_WEIGHTS = (2, 3, 4, 5, 6, 8), (25, 28, 20, 13, 9, 5)
SHOWN = 0.7
"""The chance that a page shows any one of its owner's identifiers."""
SIGNATURE = 0.3
"""The chance that it does so in the owner's usual words."""
MIRRORED, RECRAWLED = 0.1, 0.1
VENDORS, VENDORS_A_MARKET, ESCROW_GROUPED = 0.3, 150, 0.3
IMPOSTORS = 0.02
MODELS = {"rules": "1", "ner": "0f3a9c1e", "classifier": "7b21d4aa", "conre": "c95e0b37"}


@dataclass(frozen=True, slots=True)
class Owner:
    names: list[str]
    market: int | None
    victim: int | None


def owner_of(name: str) -> str:
    return name.rpartition(".")[2]


def victim_of(owner: str) -> str | None:
    """An impostor is called `NUMBER>VICTIM`."""
    return owner.partition(">")[2] or None


def _name(kind: str, owner: str, number: int) -> str:
    # Hashed, so that one owner's identifiers are not neighbours in the store.
    letters = hashlib.sha256(f"{owner}/{number}".encode()).hexdigest()
    return f"{kind}:{letters[: 34 if kind in ('bitcoin', 'monero', 'tox') else 10]}.{owner}"


def evidence(
    identifiers: int, *, seed: int, false_links: float, median_pages: float
) -> Iterator[PageEvidence]:
    """Records in random order, naming about this many identifiers."""
    rng = random.Random(seed)
    owners: list[Owner] = []
    pages: list[tuple[int, list[str]]] = []
    markets = max(1, round(identifiers / 3.4 * VENDORS / VENDORS_A_MARKET))
    named = 0
    while named < identifiers:
        number = len(owners)
        kinds = rng.choices(TYPES, TYPE_WEIGHTS, k=rng.choices(SIZES, SIZE_WEIGHTS)[0])
        # Squaring makes a few markets large and many small.
        market = int(markets * rng.random() ** 2) if rng.random() < VENDORS else None
        victim = rng.choice(pages)[0] if pages and rng.random() < IMPOSTORS else None
        called = str(number) if victim is None else f"{number}>{owner_of(owners[victim].names[0])}"
        own = [_name(kind, called, index) for index, kind in enumerate(kinds)]
        owners.append(Owner(own, market, victim))
        count = max(1, round(median_pages * rng.lognormvariate(0, 1)))
        shown = [_shown(own, rng) for _ in range(count)]
        pages += [(number, names) for names in shown]
        named += len(set().union(*shown))

    crawls: list[tuple[str, Group]] = []
    for index, (number, names) in enumerate(pages):
        owner, members = owners[number], set(names)
        if owner.market is not None and rng.random() < ESCROW_GROUPED:
            shared = ("bitcoin", "email")[: rng.randint(1, 2)]
            members.update(_name(kind, f"m{owner.market}", n) for n, kind in enumerate(shared))
        if owner.victim is not None and rng.random() < SHOWN:
            members.add(_best_known(owners[owner.victim].names))
        if rng.random() < false_links:
            # Two times in three a stranger's identifier, else a stranger's whole group.
            strangers = rng.choice(pages)[1]
            members.update(strangers if rng.random() < 1 / 3 else [rng.choice(strangers)])
        wording = stable_id(f"owner {number}" if rng.random() < SIGNATURE else f"page {index}")
        group = Group(sorted(members), round(rng.uniform(0.6, 1), 4), wording[:16])
        copies = 1 + (rng.randint(1, 3) if rng.random() < MIRRORED else 0)
        crawls += [(f"page-{index}-{copy}", group) for copy in range(copies)]
        crawls += [(f"page-{index}-0", group)] * (rng.random() < RECRAWLED)
    rng.shuffle(crawls)

    for observed_at, (document_id, group) in enumerate(crawls, now_ms() - len(crawls)):
        yield PageEvidence(
            subject=f"page/{stable_id(document_id)}",
            observed_at=observed_at,
            document_id=document_id,
            url=f"https://market.example/listing/{document_id}",
            models=MODELS,
            groups=[group],
        )


def _best_known(names: list[str]) -> str:
    """What an impostor borrows: an account, if the victim has one."""
    return next((name for name in names if name.partition(":")[0] not in WALLET_TYPES), names[0])


def _shown(names: list[str], rng: random.Random) -> list[str]:
    shown = [name for name in names if rng.random() < SHOWN]
    return shown if len(shown) > 1 else rng.sample(names, 2)
