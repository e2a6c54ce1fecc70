"""The checksums of wallet, onion and Tox addresses. Callers have checked the alphabet."""

import base64
import hashlib
from functools import reduce
from operator import xor

import base58

_BECH32_ALPHABET = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_BECH32_GENERATORS = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)
_BECH32, _BECH32M = 1, 0x2BC830A3


def _keccak(data: bytes) -> bytes:
    from Crypto.Hash import keccak

    return keccak.new(data=data, digest_bits=256).digest()


def base58check_version(address: str) -> int | None:
    """The version byte of an address that holds a 20-byte hash."""
    try:
        payload = base58.b58decode_check(address)
    except ValueError:
        return None
    return payload[0] if len(payload) == 21 else None


def is_segwit(address: str) -> bool:
    """Witness version 0 takes Bech32 (BIP 173), later ones Bech32m (BIP 350)."""
    if address not in (address.lower(), address.upper()):
        return False
    prefix, _, rest = address.lower().rpartition("1")
    data = [_BECH32_ALPHABET.index(character) for character in rest]
    residue = 1
    for value in (*(ord(c) >> 5 for c in prefix), 0, *(ord(c) & 31 for c in prefix), *data):
        top, residue = residue >> 25, (residue & 0x1FFFFFF) << 5 ^ value
        for bit, generator in enumerate(_BECH32_GENERATORS):
            if top >> bit & 1:
                residue ^= generator
    if data[0] == 0:
        return residue == _BECH32 and (len(data) - 7) * 5 // 8 in (20, 32)
    return residue == _BECH32M and data[0] <= 16


def is_ethereum(digits: str) -> bool:
    """EIP-55 keeps its checksum in the letters' case, so an address in one case has none."""
    if digits in (digits.lower(), digits.upper()):
        return True
    digest = _keccak(digits.lower().encode()).hex()
    return all(
        character.isdigit() or character.isupper() == (nibble >= "8")
        for character, nibble in zip(digits, digest, strict=False)
    )


def is_monero(address: str) -> bool:
    """Monero's Base58 works in blocks: 11 characters for 8 bytes, and 7 for the last 5."""
    blocks = (address[start : start + 11] for start in range(0, len(address), 11))
    try:
        raw = b"".join(
            base58.b58decode_int(block).to_bytes(8 if len(block) == 11 else 5) for block in blocks
        )
    except OverflowError:
        return False
    return _keccak(raw[:-4])[:4] == raw[-4:]


def is_onion_v3(label: str) -> bool:
    raw = base64.b32decode(label, casefold=True)
    key, checksum, version = raw[:32], raw[32:34], raw[34:]
    digest = hashlib.sha3_256(b".onion checksum" + key + version).digest()
    return version == b"\x03" and digest[:2] == checksum


def is_tox(digits: str) -> bool:
    raw = bytes.fromhex(digits)
    return reduce(xor, raw[0::2]) == 0 == reduce(xor, raw[1::2])


def is_xrp(address: str) -> bool:
    """A classic address, or an X-address, which holds a destination tag as well."""
    try:
        payload = base58.b58decode_check(address, alphabet=base58.XRP_ALPHABET)
    except ValueError:
        return False
    return (len(payload), payload[0]) in ((21, 0x00), (31, 0x05))


def is_solana(address: str) -> bool:
    """There is no checksum: an address is any 32 bytes."""
    is_mixed = address not in (address.lower(), address.upper()) and not address.isalpha()
    return is_mixed and len(base58.b58decode(address)) == 32
