"""Long runs of letters and digits: hashes, wallets, Tox and Session ids, PGP fingerprints."""

import re

from threatweave.extract.hits import Hit
from threatweave.extract.layout import column_heading
from threatweave.extract.recognisers import checksums
from threatweave.extract.recognisers.base import Recogniser
from threatweave.extract.recognisers.hosts import host_type
from threatweave.extract.refang import Refanged
from threatweave.extract.wording import LINE_BREAK, any_of, any_word, before
from threatweave.lexicons import lexicon

_HASHES = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
_BASE58_VERSIONS = {
    0x00: "bitcoin",
    0x05: "bitcoin",
    0x30: "litecoin",
    0x32: "litecoin",
    0x41: "tron",
}
_SHAPE = re.compile(
    r"(?P<hex>[0-9a-fA-F]+)|0[xX](?P<ethereum>[0-9a-fA-F]{40})"
    r"|(?P<segwit>(?i:(?:bc|ltc)1[02-9ac-hj-np-z]{11,87}))"
    r"|(?P<base58>[13LMT][1-9A-HJ-NP-Za-km-z]{25,34})"
    r"|(?P<xrp>r[1-9A-HJ-NP-Za-km-z]{24,34}|X[1-9A-HJ-NP-Za-km-z]{46})|(?P<tlsh>[Tt]1[0-9a-fA-F]{70})"
    r"|(?P<monero>[48][1-9A-HJ-NP-Za-km-z]{94}(?:[1-9A-HJ-NP-Za-km-z]{11})?)"
)
_NEXT_PIECE = re.compile(
    rf"(?:[-\\]?{LINE_BREAK}|<br ?/?>|(?P<space> ))"
    r"(?P<run>[A-Za-z0-9]{1,128}+)(?![A-Za-z0-9]|[-:/][0-9])"
)
_ALGORITHM = re.compile(r"(?i)md5|sha-?(?:1|256|512)")
_EARLIER_VALUE = re.compile(r"[0-9a-fA-F]{16,}|\n\n(?=.*\S)")
_MOST_PIECES = 5
# A line of a multipart body: dashes, the boundary, and then a part's header or the closing dashes.
_MIME_BOUNDARY = re.compile(r"(?<=--)\w++(?:--(?!\S)|\s++(?i:content-(?:disposition|type):))")
_WORDS = lexicon("value_contexts")
_KEY_WORD = re.compile(any_of(_WORDS["key"]))
_NOT_PGP = re.compile(any_of(_WORDS["not_pgp"]))

# Not a piece of Base64.
_SOLANA = re.compile(r"(?<![+_-])[1-9A-HJ-NP-Za-km-z]{43,44}+(?![A-Za-z0-9_+=/-])")
_WALLET_WORD = re.compile(rf"(?i){any_word(_WORDS['solana'])}")

_GROUP = "[0-9A-Fa-f]{4}"
_FINGERPRINT = re.compile(
    rf"(?<!\b{_GROUP} )(?:{_GROUP}(?: {{1,2}}|{LINE_BREAK})){{9}}{_GROUP}"
    rf"(?![A-Za-z0-9]|(?: {_GROUP}\b){{2}})"
)


def _identify(run: str) -> tuple[str, str] | None:
    shape = _SHAPE.fullmatch(run)
    match shape and shape.lastgroup:
        case "hex" if not run.isdigit() and not run.isalpha():
            if len(run) in _HASHES:
                return _HASHES[len(run)], run
            if len(run) == 66 and run.startswith("05"):
                return "session", run
            if len(run) == 76 and checksums.is_tox(run):
                return "tox", run
        case "ethereum" if checksums.is_ethereum(run[2:]):
            return "ethereum", run
        case "segwit" if checksums.is_segwit(run):
            return "bitcoin" if run[0] in "bB" else "litecoin", run
        case "base58" if (version := checksums.base58check_version(run)) in _BASE58_VERSIONS:
            return _BASE58_VERSIONS[version], run
        case "monero" if checksums.is_monero(run):
            return "monero", run
        case "xrp" if checksums.is_xrp(run):
            return "xrp", run
        case "tlsh":
            return "tlsh", run
    return None


def _named_algorithms(text: str, position: int) -> set[str]:
    lead = _EARLIER_VALUE.split(before(text, position, 120))[-1]
    names = _ALGORITHM.findall(column_heading(text, position)) or _ALGORITHM.findall(lead)
    return {name.lower().replace("-", "") for name in names}


def _read_wrapped(text: str, start: int, end: int, is_whole: bool) -> Hit | None:
    """Joins the pieces of a value that a narrow column broke. A list of hashes stays a list."""
    joined, width = text[start:end], end - start
    needs_name, longest = False, None
    for count in range(1, _MOST_PIECES):
        piece = _NEXT_PIECE.match(text, end)
        if not piece or len(joined) + len(piece["run"]) > 128:
            break
        if piece["space"] and (count > 1 or len(piece["run"]) < 8):
            break
        joined, end = joined + piece["run"], piece.end()
        if text.startswith(".onion", end) and host_type(host := f"{joined.lower()}.onion"):
            return Hit("onion", host, start, end + len(".onion"))
        # Pieces that would pass on their own are joined only where the text names the longer hash.
        if count == 1:
            is_field = is_whole or width <= 8 or piece["space"] is not None
            needs_name = (is_field and len(piece["run"]) in _HASHES) or (
                is_whole and len(piece["run"]) < 16
            )
            if needs_name and len(joined) not in _HASHES:
                break
        found = _identify(joined)
        if found and (not needs_name or _named_algorithms(text, start) == {found[0]}):
            longest = Hit(*found, start, end)
            if len(piece["run"]) != width:
                break
    return longest


def _read_run(source: Refanged, match: re.Match[str]) -> list[Hit]:
    start, end = match.span()
    if _MIME_BOUNDARY.match(source.text, start):
        return []
    found = _identify(match[0])
    if wrapped := _read_wrapped(source.text, start, end, found is not None):
        return [wrapped]
    if not found:
        return [Hit("solana", match[0], start, end)] if _is_solana(source, match) else []
    if found[0] == "sha1" and _follows_key_word(source.text, start):
        return [Hit("pgp_fingerprint", found[1], start, end)]
    return [Hit(*found, start, end)]


def _is_solana(source: Refanged, run: re.Match[str]) -> bool:
    """An address has no checksum, so only a text that speaks of Solana or of wallets has any."""
    if not _SOLANA.match(source.text, run.start()) or not checksums.is_solana(run[0]):
        return False
    return source.holds(_WALLET_WORD)


def _follows_key_word(text: str, position: int) -> bool:
    lead = before(text, position, 80).lower()
    return bool(_KEY_WORD.search(lead, len(lead) - 32)) and not _NOT_PGP.search(lead)


def _read_sample_name(_: Refanged, match: re.Match[str]) -> list[Hit]:
    """Samples are often saved under their hash."""
    digits, start = match[0].partition(".")[0], match.start()
    hits = [Hit("file_name", match[0], *match.span())]
    if found := _identify(digits):
        hits.append(Hit(*found, start, start + len(digits)))
    return hits


def _read_fingerprint(source: Refanged, match: re.Match[str]) -> list[Hit]:
    groups = _FINGERPRINT.match(source.text, match.start())
    if not groups or (digits := "".join(re.findall(_GROUP, groups[0])).lower()).isdigit():
        return []
    is_hash = _named_algorithms(source.text, match.start()) == {"sha1"}
    return [Hit("sha1" if is_hash else "pgp_fingerprint", digits, *groups.span())]


ENCODED = Recogniser(
    "[0-9a-fA-F]{8}|[A-Za-z0-9]{20}",
    "(?:[A-Za-z0-9]{20,}+|[0-9a-fA-F]{8,}+(?![A-Za-z]))",
    _read_run,
)
SAMPLE_NAME = Recogniser(
    ENCODED.trigger,
    r"[0-9a-fA-F]{32,64}+\.(?:exe|dll|bin|elf|apk|jar|docx?|xlsx?|pdf|lnk|vbs|js|rar|zip)(?![\w.])",
    _read_sample_name,
)
FINGERPRINT = Recogniser(f"{_GROUP} {_GROUP} ", f"{_GROUP}(?= {_GROUP} )", _read_fingerprint)
