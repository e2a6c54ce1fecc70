"""HTTP to a destination, with each failure named for its remedy."""

import re
import ssl
from base64 import b64encode
from collections.abc import Container
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any, TypeVar

import httpx
import msgspec

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.settings.base import read_secret
from threatweave.settings.destinations import LoginServer, Server, is_loopback
from threatweave.sinks.delivery.mirror import Delivery, TooLargeError

T = TypeVar("T")

LONGEST_WAIT_SECONDS = 600
_PASSING = (408, 409, 423, 425, 429)
# Sentinel gives the time in the body alone.
_TRY_AGAIN = re.compile(r"Try again in (\d+) seconds")
_ADVICE = {
    401: "check the login",
    403: "the login lacks a right",
    404: "check the url",
}


class Endpoint:
    """It follows no redirect, and no error of it quotes an answer, which may quote an indicator."""

    def __init__(self, server: Server, delivery: Delivery, token_scheme: str = "Bearer") -> None:
        url = delivery.required("url", server.url)
        self.url = str(url).rstrip("/")
        self._server = server
        self._delivery = delivery
        self._token_scheme = token_scheme
        self._client = httpx.Client(
            verify=server.tls.context(f"deliver.{delivery.name}"),
            timeout=server.timeout_seconds,
            headers={"User-Agent": "threatweave"},
            # Through a proxy, plain HTTP to loopback would leave the machine.
            trust_env=not is_loopback(url),
        )

    def request(
        self, method: str, url: str, *, also: Container[int] = (), **options: Any
    ) -> httpx.Response:
        """Returns a success, or an answer whose status is in `also`."""
        name = self._delivery.name
        options["headers"] = self._login() | options.get("headers", {})
        try:
            response = self._client.request(method, url, **options)
        except httpx.RequestError as error:
            if reason := _distrust(error):
                raise SetupError(f"Check deliver.{name}.tls: {reason}") from None
            raise UnavailableError(f"{name} did not answer: {type(error).__name__}") from None
        status = response.status_code
        if response.is_success or status in also:
            return response
        if status == 413:
            raise TooLargeError
        trouble = f"{name} answered {status} to a {method}"
        if status in _PASSING or status >= 500:
            self._delivery.pause(min(_asked_wait(response), LONGEST_WAIT_SECONDS))
            raise UnavailableError(trouble)
        advice = _ADVICE.get(status, f"check deliver.{name}")
        raise SetupError(f"{trouble} of {response.url.path}: {advice}")

    def read(self, response: httpx.Response, shape: type[T]) -> T:
        """A login page or another server's 200 confirms nothing."""
        try:
            return msgspec.json.decode(response.content, type=shape)
        except msgspec.DecodeError:
            name = self._delivery.name
            raise SetupError(
                f"{response.url.path} gave no answer of {name}'s: check the url"
            ) from None

    def close(self) -> None:
        self._client.close()

    def _login(self) -> dict[str, str]:
        """Read for each request, so that a secret can be replaced while we run."""
        server = self._server
        if not isinstance(server, LoginServer):
            return {}
        if server.password_file:
            login = _base64(f"{server.username}:{read_secret(server.password_file)}")
            return {"Authorization": f"Basic {login}"}
        if not server.token_file:
            return {}
        token = read_secret(server.token_file).strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise SetupError(f"{server.token_file} must hold one token and nothing else")
        # Elastic shows a key both encoded and as id:api_key.
        if self._token_scheme == "ApiKey" and ":" in token:
            token = _base64(token)
        return {"Authorization": f"{self._token_scheme} {token}"}


def _base64(text: str) -> str:
    return b64encode(text.encode()).decode()


def _distrust(error: BaseException | None) -> str | None:
    """Why a certificate was refused, on either side, if that is the cause."""
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            return error.verify_message
        if isinstance(error, ssl.SSLError) and re.search("CERTIFICATE|_CA$", error.reason or ""):
            return error.reason
        error = error.__cause__ or error.__context__
    return None


def _asked_wait(response: httpx.Response) -> float:
    asked = response.headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(asked).timestamp() - time())
    told = _TRY_AGAIN.search(response.text)
    return float(told[1]) if told else 0
