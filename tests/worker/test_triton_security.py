"""TLS and a token for Triton, against a loopback gateway before it."""

import grpc
import pytest

from tests.brokers.secured import TOKEN
from tests.worker.triton_gateway import TritonGateway
from threatweave import Enricher
from threatweave.domain.errors import SetupError, UnavailableError


def secured(triton, authority, name="127.0.0.1", token=TOKEN):
    issued = authority.issue_cert(name)
    pair = (issued.private_key_pem.bytes(), issued.cert_chain_pems[0].bytes())
    return TritonGateway(triton.url, credentials=grpc.ssl_server_credentials([pair]), token=token)


@pytest.mark.parametrize(
    ("ca", "server", "named"),
    [
        ("other_ca", {}, "ca_file"),
        ("ca", {"name": "other.example.org"}, "url"),
        ("ca", {"token": "another"}, "token_file"),
    ],
)
def test_a_refusal_by_triton_at_the_start_names_the_setting(
    triton, authority, files, ca, server, named
):
    with secured(triton, authority, **server) as gateway:
        options = {"tls": True, "ca_file": files[ca], "token_file": files["token"]}
        with (
            Enricher(triton={"url": gateway.url, **options}) as enricher,
            pytest.raises(SetupError, match=f"check enrich.triton.{named}"),
        ):
            enricher.check()


@pytest.mark.parametrize("spoilt", [f"{TOKEN}\nmore".encode(), TOKEN.encode("utf-16")])
def test_an_unusable_token_is_a_wrong_setting_at_the_start_and_an_outage_later(
    triton, authority, files, spoilt
):
    options = {"tls": True, "ca_file": files["ca"], "token_file": files["token"]}
    with (
        secured(triton, authority) as gateway,
        Enricher(triton={"url": gateway.url, **options}) as enricher,
    ):
        files["token"].write_bytes(spoilt)
        with pytest.raises(SetupError, match=r"check enrich\.triton\.token_file") as refusal:
            enricher.check()
        assert TOKEN not in str(refusal.value)

        files["token"].write_text(f"{TOKEN}\r\n", encoding="utf-8-sig")
        enricher.check()

        # Any other error would make dead letters of good documents.
        files["token"].write_bytes(spoilt)
        with pytest.raises(UnavailableError):
            enricher.enrich("APT28 sent phishing emails to banks.")


def test_triton_takes_tls_and_a_token(stream, triton, authority, files):
    with secured(triton, authority) as gateway:
        worker = stream.start_worker(
            ENRICH__TRITON__URL=gateway.url,
            ENRICH__TRITON__TLS=True,
            ENRICH__TRITON__CA_FILE=files["ca"],
            ENRICH__TRITON__TOKEN_FILE=files["token"],
        )
        stream.send([{"id": "secure", "content": "APT28 sent phishing emails to banks."}])
        stream.wait_for("documents", 1)

        files["token"].write_text("expired")
        worker.wait_ready(False)

    assert TOKEN not in worker.log
