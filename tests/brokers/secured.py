"""A broker with TLS, client certificates and every SASL mechanism, all checked by Kafka."""

import base64
import json
import time
from contextlib import contextmanager

from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.brokers.admin import Admin, confirm
from tests.brokers.cluster import SECURITY, KafkaCluster

USER, PASSWORD = "analyst", "correct horse 马"
ISSUER = "https://login.example.org"
_KEY = rsa.generate_private_key(65537, 2048)


def _encoded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


def signed_token(seconds=86_400):
    """A JSON Web Token for USER that expires so many seconds from now."""
    now = int(time.time())
    claims = {"sub": USER, "aud": "kafka", "iss": ISSUER, "iat": now - 7200, "exp": now + seconds}
    parts = ({"alg": "RS256", "kid": "test"}, claims)
    text = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
    return f"{text}.{_encoded(_KEY.sign(text.encode(), padding.PKCS1v15(), hashes.SHA256()))}"


TOKEN = signed_token()


@contextmanager
def secured_broker(authority, folder):
    """USER has no right until a test grants it. The plaintext listener is the administrator's.

    MUTUAL asks for a client certificate, LOGIN for SASL. MISNAMED has another host's certificate.
    """
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in ("127.0.0.1", "other.example.org"):
        _write_key_and_certificate(authority.issue_cert(name), folder / f"{name}.pem")
    modulus = _encoded(_KEY.public_key().public_numbers().n.to_bytes(256))
    key_set = folder / "keys.json"
    key_set.write_text(
        json.dumps({"keys": [{"kty": "RSA", "kid": "test", "n": modulus, "e": "AQAB"}]})
    )
    login = "listener.name.login"
    settings = {
        "allow.everyone.if.no.acl.found": "false",
        "super.users": "User:node;User:ANONYMOUS",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "127.0.0.1.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.misnamed.ssl.keystore.location": folder / "other.example.org.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:.*CN=([^,]*).*/$1/,DEFAULT",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        f"{login}.plain.sasl.jaas.config": (
            f'{SECURITY}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        ),
        f"{login}.scram-sha-256.sasl.jaas.config": f"{SECURITY}.scram.ScramLoginModule required;",
        f"{login}.scram-sha-512.sasl.jaas.config": f"{SECURITY}.scram.ScramLoginModule required;",
        f"{login}.oauthbearer.sasl.jaas.config": (
            f"{SECURITY}.oauthbearer.OAuthBearerLoginModule required;"
        ),
        f"{login}.oauthbearer.sasl.server.callback.handler.class": (
            f"{SECURITY}.oauthbearer.OAuthBearerValidatorCallbackHandler"
        ),
        "sasl.oauthbearer.jwks.endpoint.url": key_set.as_uri(),
        "sasl.oauthbearer.expected.audience": "kafka",
        "sasl.oauthbearer.expected.issuer": ISSUER,
    }
    with KafkaCluster(
        settings=settings,
        listeners={"MUTUAL": "SSL", "MISNAMED": "SSL", "LOGIN": "SASL_SSL"},
        java_options=[f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={key_set.as_uri()}"],
    ) as cluster:
        admin = Admin(cluster.address)
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            credential = UserScramCredentialUpsertion(USER, info, PASSWORD.encode())
            confirm(admin.alter_user_scram_credentials([credential]))
        yield cluster


def _write_key_and_certificate(issued, path):
    """Kafka reads a key only as PKCS #8."""
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    encoded = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(encoded + issued.cert_chain_pems[0].bytes())
