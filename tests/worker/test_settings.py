import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
from pydantic import BaseModel

from threatweave.domain.errors import SetupError
from threatweave.settings import Settings, load_settings

LOGIN = {"KAFKA__SASL__USERNAME": "a", "KAFKA__SASL__PASSWORD": "hunter2"}


def test_variables_win_over_the_file_key_by_key(tmp_path, monkeypatch):
    path = tmp_path / "settings.toml"
    path.write_text('\ufeff[kafka]\nbrokers = ["a:1", "b:2"]\ngroup = "file"\n[http]\nport = 1\n')
    monkeypatch.setenv("THREATWEAVE_CONFIG", str(path))
    monkeypatch.setenv("THREATWEAVE_KAFKA__GROUP", "variable")
    monkeypatch.setenv("THREATWEAVE_ENRICH__TRITON__URL", "triton:8001")

    settings = load_settings(None)

    assert (settings.kafka.brokers, settings.kafka.group) == ("a:1,b:2", "variable")
    assert (settings.http.host, settings.http.port) == ("127.0.0.1", 1)
    assert settings.enrich.triton.url == "triton:8001"


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"KAFKA_BROKERS": "a:1"}, "THREATWEAVE_KAFKA_BROKERS"),
        ({"KAFKA__BROKER": "a:1"}, "kafka.broker:"),
        ({"KAFKA__BROKERS": "kafka://me:hunter2@a:1"}, "kafka.brokers"),
        ({"KAFKA__BROKERS": "a:99999"}, "kafka.brokers"),
        ({"KAFKA": "{hunter2"}, "kafka"),
        ({"WORKER__BATCH_SIZE": "0"}, "worker.batch_size"),
        ({"TOPICS__ENTITIES": "threat.pages.raw"}, "topics"),
        ({"KAFKA__TLS__CA_FILE": "/no/such/file"}, "kafka.tls.ca_file"),
        ({"KAFKA__TLS__CERT_FILE": __file__}, "key_file"),
        ({"KAFKA__TLS__CA_FILE": __file__, "KAFKA__TLS__ENABLED": "false"}, "enabled"),
        (LOGIN, "kafka.sasl.mechanism"),
        (LOGIN | {"KAFKA__SASL__MECHANISM": "PLAIN"}, "allow_plaintext"),
        (LOGIN | {"KAFKA__SASL__MECHANISM": "SCRAM-SHA-256"}, "allow_plaintext"),
        (LOGIN | {"KAFKA__SASL__MECHANISM": "OAUTHBEARER"}, "token_file"),
        (
            LOGIN
            | {"KAFKA__SASL__MECHANISM": "OAUTHBEARER", "KAFKA__TLS__ENABLED": "true"}
            | {"KAFKA__SASL__TOKEN_URL": "http://127.0.0.1/token"},
            "https",
        ),
    ],
)
def test_a_wrong_setting_is_named_without_its_value(monkeypatch, variables, named):
    for name, value in variables.items():
        monkeypatch.setenv(f"THREATWEAVE_{name}", value)
    with pytest.raises(SetupError, match=re.escape(named)) as refusal:
        load_settings(None)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "named"),
    [("[kafak]\na = 1", "kafak"), ("a = ", "line 1|end of"), ("_env_file = 'x'", "_env_file")],
)
def test_a_wrong_file_is_named(tmp_path, text, named):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(SetupError, match=named):
        load_settings(tmp_path / "settings.toml")


def test_a_password_in_the_clear_must_be_asked_for_and_stays_hidden(monkeypatch):
    asked = {"KAFKA__SASL__MECHANISM": "PLAIN", "KAFKA__SASL__ALLOW_PLAINTEXT": "true"}
    for name, value in (LOGIN | asked | {"KAFKA__SASL__USERNAME": "1234"}).items():
        monkeypatch.setenv(f"THREATWEAVE_{name}", value)
    settings = load_settings(None)
    assert (settings.kafka.sasl.username, settings.kafka.sasl.secret()) == ("1234", "hunter2")
    assert "hunter2" not in repr(settings) + settings.model_dump_json()


def test_the_variables_of_a_kubernetes_service_are_not_typos(monkeypatch):
    for name in ("SERVICE_HOST", "PORT", "WORKER_PORT_9464_TCP_ADDR", "SERVICE_PORT_METRICS"):
        monkeypatch.setenv(f"THREATWEAVE_{name}", "1")
    assert load_settings(None).http.port == 9464


def test_settings_load_without_kafka():
    code = "import sys, threatweave.settings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "threatweave.settings" in loaded
    assert not {"faust", "aiokafka", "confluent_kafka", "tritonclient"} & set(loaded)


def names_in(model):
    for name, field in model.model_fields.items():
        yield name
        for option in typing.get_args(field.annotation) or [field.annotation]:
            if isinstance(option, type) and issubclass(option, BaseModel) and name != "rules":
                yield from names_in(option)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    assert [name for name in names_in(Settings) if not re.search(rf"[`.]{name}[`.]", page)] == []
