"""Fictional values with right checksums, and the wordings that use them."""

import hashlib
import re
from pathlib import Path

VALUES = {
    **{
        name.upper(): hashlib.new(name, b"w").hexdigest()
        for name in ("md5", "sha1", "sha256", "sha512")
    },
    "BTC": "15TTFje28NHKf2N8A2ij9A98xouenJDUoG",
    "SEGWIT": "bc1qkp6uh3x57kwjt7g4xaldzme5r2necfklxykymy",
    # A test vector of BIP 350.
    "TAPROOT": "bc1p0xlxvlhemja6c4dqv22uapctqupfhlxm9h8z3k2e72q4k9hcz7vqzk5jj0",
    "ETH": "0x3A051aEFa2749e21BE288D9E7D32ea93B39c686E",
    "TRON": "TWhm5VpQ1TDvEGhd1YEyy6BHeZbZwPSFDu",
    "LTC": "ltc1qhlheqwlg39cht2g90gynk529p7k232tu0wsqs2",
    "XMR": "43Uj6o5BjEWKXG7jZtveuDjG87X7sttoT3yJobmqGfmdUvc9iSBtrkHaRrj1mvfW5j6Aa6Ksa6HxRSCxnT2d5t"
    "5mMwgX4bL",
    "ONION": "5qxjdncj3onfkz3jymvswlrh77k77c5lilymrrqau57rbr4cavdgdtad",
    "TOX": "961058FDE312527AB27358DE9BF4D335D6D743330B060F4A54ADF3075FBFCB3F5E1A8441A530",
    "HEX": "b84d3e48f694e4337294d46ebb7ad1de",
    "OTHER": "0022ddd0774fa0da013987fd1735aaaa",
    "SSDEEP": "3072:Qk7vTz1pLm9XcR4b+n2YdHs8/jUe6AoGi:Qk7vLm9XR4WnYdH8FjU6Ao",
    "TLSH": "T171A5AECBC7D0C31D3FAC9C4682BEFF8E6D4E460AFA9CABD5E3B4F6E0DCF796B9A1B2C3",
    "JA4": "t13d1516h2_8daaf6152771_b186095e22b6",
    "AGENT": "Mozilla/5.0 (Windows NT 10.0; rv:109.0) AppleWebKit/537.36 (KHTML, like Gecko)"
    " Chrome/121.0.0.0 Safari/537.36",
    "EXTENSION": "eponilpkpobaikjahbjmjlgapjdppfbl",
    "XRP": "rhKrGqFy9mKFY5wxoyjvqJqHwqrdSpzeh1",
    "SOLANA": "CgcHQMrnUj2RvtrAzQhLjQU4wn65g3LE3TGc5A85vS9C",
    "SESSION": "055bdd364e315e6215c5c32cdafa8c2401cfc24d690fdafa69f07be6c9f9bf77d4",
}


def _value(slot):
    """{NAME} is the value, {name} its lower case, and {NAME:0:8} a slice."""
    value = VALUES[slot[1].upper()]
    value = value.lower() if slot[1].islower() else value
    return value[int(slot[2]) : int(slot[3])] if slot[2] else value


def _fill(text):
    text = re.sub(r"\{((?!dot})[A-Za-z0-9]{3,})(?::(\d+):(\d+))?\}", _value, text)
    text = re.sub(r"\\u([0-9a-f]{4})", lambda escape: chr(int(escape[1], 16)), text)
    return text.translate(str.maketrans("¶⇥␣", "\n\t "))


def _read_wordings():
    """A line is a text, ⟹, and all that it must give, in any order, apart from a URL's own host.

    ¶ is a line break, ⇥ a tab, ␣ a space in a value, and {NAME} a value from above.
    """
    for path in sorted(Path(__file__).with_name("wordings").iterdir()):
        kind = ""
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), start=1):
            if line.startswith("## ") and "⟹" not in line:
                kind = line[3:]
            elif "⟹" in line:
                text, _, expected = line.partition(" ⟹")
                yield f"{kind}:{number}", (_fill(text), set(map(_fill, expected.split())))


WORDINGS = dict(_read_wordings())
