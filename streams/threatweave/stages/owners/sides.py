"""Which identifiers of a threat report are its author's or its vendor's, and so no attacker's."""

from collections.abc import Mapping, Sequence

from threatweave.domain.entities import Finding, Verdict
from threatweave.stages.owners.claims import Attribution, Party
from threatweave.stages.owners.places import Place

Verdicts = Mapping[tuple[str, str], Verdict]


def _is_publishers(claim: Attribution, place: Place, verdict: str, accuses: bool) -> bool:
    # A quoted ransom note says "write to us" too.
    if claim.is_quoted or (claim.party >= Party.CHEAT and claim.in_clause):
        return False
    # Authors also spell out their address against spam, which reads as defanged.
    if claim.party is Party.PUBLISHER and (claim.in_sentence or verdict != "malicious"):
        return True
    # Where nobody is accused, the writer may be the attacker: a ransom note sent as a report.
    is_own = (accuses and claim.party is Party.WRITER) or place.is_around_article
    return (accuses and verdict == "benign") or (is_own and verdict != "malicious")


def publishers_side(
    mentions: Sequence[Finding],
    claims: Sequence[Attribution],
    places: Sequence[Place],
    verdicts: Verdicts,
    is_report: bool,
) -> list[bool]:
    """Whether each mention is the publisher's. None is, on a page that accuses nobody."""
    keys = [(mention.type, mention.value) for mention in mentions]
    names = [verdicts[key].name if key in verdicts else "unknown" for key in keys]
    least = Party.CHEAT if is_report else Party.ATTACKER
    accuses = "malicious" in names or any(claim.harshest >= least for claim in claims)
    if not (accuses or is_report):
        return [False] * len(keys)
    own = {
        key
        for key, claim, place, name in zip(keys, claims, places, names, strict=True)
        if _is_publishers(claim, place, name, accuses)
    }
    return [key in own for key in keys]
