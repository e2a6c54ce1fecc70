"""Takes logins and keys out of a document's own address, which every event repeats."""

import re
from urllib.parse import unquote

# A password may hold an unescaped "/" or "#", so whatever follows a colon and is no port counts.
_LOGIN = re.compile(
    r"\A((?:[a-z][a-z0-9+.-]*:)?//|(?!mailto:|xmpp:|urn:|tag:)(?=[^/:@\s]+:[^/@\s]+@))"
    r"(?:[^/?#:@\[]*:(?!\d*(?:[/?#]|\Z))[^@\s]*@)?(?:[^/?#\s]*@)?",
    re.I,
)
_PARAMETER = re.compile(r"(?<=[?&;#])([^?&;#=/]+)=([^&;#]*)[&;]?")
_PATH_PARAMETER = re.compile(r";\w*sess\w*=[^/?#;]*", re.I)
_PATH_KEY = re.compile(
    r"(?<=/bot)\d+(?::|%3A)[\w-]{30,}|(?<=/)eyJ[\w-]+\.[\w-]+\.[\w-]+"
    r"|(?<=/token/)[\w-]{16,}|(?<=/key/)[\w-]{16,}|(?<=/apikey/)[\w-]{16,}",
    re.I,
)
_SECRET_NAME = re.compile(
    r"(?:token|secret|passw(?:or)?d|passphrase|passcode|pwd|signature|credentials?|sess(?:ion)?id"
    r"|(?:api|access|auth|app|secret|private|pass|client|subscription|licen[sc]e|session|user|rss"
    r"|feed)(?:key|code)(?:id)?|keypairid|passticket)\Z"
    r"|\A(?:pass|pw|sig|jwt|auth|authorization|bearer|session|hmac|otp|login)\Z"
)
# These also name articles and searches, so their value must look like a key.
_DOUBTFUL_NAME = re.compile(r"key\Z|\A(?:k|code|sid|ticket|sign|api|access)\Z")
_KEY = re.compile(r"(?!CVE-)(?=.*\d)(?=.*[a-z])[\w.~+/=-]{8,}|[\w-]{20,}|.*(?:key|secret).*", re.I)
_USER_NAME = re.compile(r"(?:user(?:name)?|email)\Z")
_PASSWORD = re.compile(r"[?&;](?:pass(?:w(?:or)?d)?|pwd?)=", re.I)
_MAX_NESTING = 3


def without_login(url: str) -> str:
    return _LOGIN.sub(r"\1", url)


def without_secrets(url: str, nesting: int = 0) -> str:
    """An address with no secret comes back exactly as it was."""
    url = _PATH_KEY.sub("REDACTED", _PATH_PARAMETER.sub("", without_login(url)))
    has_password = _PASSWORD.search(url) is not None

    def unless_secret(parameter: re.Match[str]) -> str:
        name, value = re.sub(r"[\W_]", "", unquote(parameter[1]).lower()), unquote(parameter[2])
        is_secret = (
            _SECRET_NAME.search(name)
            or (_DOUBTFUL_NAME.search(name) and _KEY.fullmatch(value))
            or (has_password and _USER_NAME.match(name))
            # A proxy or a redirect carries another address.
            or (nesting < _MAX_NESTING and without_secrets(value, nesting + 1) != value)
        )
        return "" if is_secret else parameter[0]

    clean = _PARAMETER.sub(unless_secret, url)
    return url if clean == url else re.sub(r"[?&;#]+(?=#|\Z)", "", clean)
