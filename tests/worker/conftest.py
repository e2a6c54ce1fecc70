import pytest
import trustme

from tests.brokers.secured import PASSWORD, TOKEN, USER


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def files(authority, tmp_path):
    client = authority.issue_cert("worker.example.org", common_name=USER)
    contents = {
        "ca": authority.cert_pem.bytes(),
        "other_ca": trustme.CA().cert_pem.bytes(),
        "cert": client.cert_chain_pems[0].bytes(),
        "key": client.private_key_pem.bytes(),
        "password": f"\ufeff{PASSWORD}\r\n".encode(),
        "token": f"{TOKEN}\n".encode(),
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    return {name: tmp_path / name for name in contents}
