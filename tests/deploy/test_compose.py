"""What can be known of the container files without an engine."""

import re
import shlex
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement

from tests.deploy.programs import DOCKER
from threatweave.settings import load_settings
from threatweave.worker.process import LEAVING_SECONDS

FILES = {path.name: yaml.safe_load(path.read_text()) for path in DOCKER.glob("compose*.yaml")}
SERVICES = FILES["compose.yaml"]["services"] | FILES["compose.elastic.yaml"]["services"]
DOCKERFILE = (DOCKER / "Dockerfile").read_text()


def test_ports_are_published_on_loopback_only():
    services = [service for file in FILES.values() for service in file["services"].values()]
    ports = [port for service in services for port in service.get("ports", ())]
    assert ports
    assert [port for port in ports if not port.startswith("127.0.0.1:")] == []
    assert not any("network_mode" in service for service in services)


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_pinned_checked_and_restarted(name):
    service = SERVICES[name]
    assert service["restart"] == "unless-stopped"
    if "build" in service:
        assert re.search(r"PYTHON=python:\d+\.\d+\.\d+-", DOCKERFILE)
        assert "\nHEALTHCHECK " in DOCKERFILE
        assert re.search(r"^USER [1-9]\d*", DOCKERFILE, re.MULTILINE)
    else:
        assert re.search(r":v?\d+\.\d+", service["image"])
        assert service["healthcheck"]["test"]
    for volume in service.get("volumes", ()):
        if isinstance(volume, str) and volume.startswith("./"):
            assert (DOCKER / volume.partition(":")[0]).exists()


@pytest.mark.parametrize("file", ["compose.yaml", "compose.gpu.yaml"])
def test_workers_and_triton_share_one_repository(file):
    services = FILES[file]["services"]
    assert services["triton"]["volumes"][0] == services["worker"]["volumes"][0]


def test_the_workers_settings_are_valid_and_fit_the_other_services(monkeypatch):
    worker = SERVICES["worker"]
    variables = dict(re.findall(r"(THREATWEAVE_\w+)=(\S+)", DOCKERFILE)) | worker["environment"]
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    settings = load_settings()
    assert settings.kafka.brokers in SERVICES["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert f"--model-repository={settings.enrich.models}" in SERVICES["triton"]["command"]
    assert f"state:{settings.worker.state_dir}" in worker["volumes"]
    assert int(worker["stop_grace_period"][:-1]) > settings.worker.drain_seconds + LEAVING_SECONDS
    assert not {"ports", "container_name"} & worker.keys(), "replicas could not share these"
    jobs = yaml.safe_load((DOCKER / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    [target] = jobs[0]["dns_sd_configs"]
    assert (target["names"], target["port"]) == (["worker"], settings.http.port)


def test_the_delivery_service_has_valid_settings_and_answers_the_images_check(monkeypatch):
    service = SERVICES["deliver"]
    [secret] = service["secrets"]
    variables = dict(service["environment"])
    assert variables.pop("THREATWEAVE_DELIVER__ELASTICSEARCH__TOKEN_FILE").endswith(f"/{secret}")
    for name, value in variables.items():
        monkeypatch.setenv(name, re.sub(r"\$\{.*", "https://elastic.example.org", value))
    settings = load_settings()
    assert settings.deliver.elasticsearch.url
    assert f"'127.0.0.1', {settings.deliver.port})" in DOCKERFILE


def test_the_build_gets_every_file_that_the_wheel_needs():
    project = tomllib.loads((DOCKER.parent / "pyproject.toml").read_text())
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [*wheel["packages"], *wheel["force-include"], *project["project"]["license-files"]]
    lines = re.findall(r"^COPY ([^-].*)", DOCKERFILE, re.MULTILINE)
    copied = {source for line in lines for source in shlex.split(line)[:-1]}
    allowed = re.findall(r"^!(.*)", (DOCKER / "Dockerfile.dockerignore").read_text(), re.MULTILINE)
    assert {path.partition("/")[0] for path in needed} <= copied == set(allowed)


def test_the_images_pins_meet_the_projects_requirements():
    project = tomllib.loads((DOCKER.parent / "pyproject.toml").read_text())["project"]
    pins = dict(
        re.findall(r"^(\S+)==(\S+)", (DOCKER / "constraints.txt").read_text(), re.MULTILINE)
    )
    for wanted in map(Requirement, project["dependencies"]):
        pin = pins.get(wanted.name.lower().replace("_", "-"))
        assert pin and pin in wanted.specifier, f"{wanted}: run the command atop constraints.txt"
