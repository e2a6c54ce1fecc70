"""The dashboard's and the alerts' queries, on a Prometheus that scrapes a worker and Triton."""

import json
import math
import re
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from tests.deploy.programs import DOCKER, program
from tests.worker.servers import free_port, is_listening, wait_until

pytestmark = pytest.mark.system

# Only the local Triton shows its metrics port.
on_local_servers = pytest.mark.parametrize("backend", ["local"], indirect=True)
REPORT = "APT28 sent phishing e-mails, and the implant beacons to 203.0.113[.]7."


@contextmanager
def prometheus(folder, targets):
    """The shipped configuration, with fixed addresses in place of Compose's DNS."""
    config = yaml.safe_load((DOCKER / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DOCKER / "prometheus" / name) for name in config["rule_files"]]
    for job in config["scrape_configs"]:
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [targets[job["job_name"]]]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()

    def query(expression):
        with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as client:
            client.request("GET", "/api/v1/query?" + urlencode({"query": expression}))
            response = client.getresponse()
            if response.status == 503:
                return []
            answer = json.load(response)
        assert answer["status"] == "success", (expression, answer)
        return [s for s in answer["data"]["result"] if not math.isnan(float(s["value"][1]))]

    command = [program("prometheus", package="prometheus"), "--log.level=warn"]
    command += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{port}"], cwd=folder) as run:
        try:
            wait_until(lambda: run.poll() is not None or is_listening(port), "Prometheus")
            yield query
        finally:
            run.kill()


def panel_queries():
    dashboard = json.loads((DOCKER / "grafana/dashboards/threatweave.json").read_bytes())
    for panel in dashboard["panels"]:
        for target in panel.get("targets", ()):
            expression = re.sub(r"\$__(rate_interval|range)", "10m", target["expr"])
            yield expression, set(re.findall(r"{{(\w+)}}", target["legendFormat"]))


def alert_metrics():
    rules = yaml.safe_load((DOCKER / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]
    selector = re.compile(r"\b(?:threatweave[_:]|process_|up\b)[\w:]*(?:{[^}]*})?")
    return {found for rule in rules for found in selector.findall(rule["expr"])}


@on_local_servers
def test_every_query_gives_data_with_the_labels_of_its_legend(stream, triton, tmp_path):
    worker = stream.start_worker(ENRICH__TRITON__URL=triton.url)
    targets = {"threatweave": f"127.0.0.1:{worker.port}", "triton": urlsplit(triton.metrics_url)[1]}
    with prometheus(tmp_path, targets) as query:
        worker.wait_ready()
        link = stream.run("link", "email:a@example.org", "telegram:kite_77")
        assert link.returncode == 0, link.stderr
        stream.wait_for("clusters", 1)
        # A rate needs a scrape before the traffic and one after it.
        wait_until(
            lambda: query("threatweave_ready == 1") and query("nv_inference_count"), "scrapes"
        )
        stream.send([{"content": REPORT}])
        stream.wait_for("documents", 1)
        wait_until(lambda: query("threatweave_documents_total > 0"), "a scrape")
        stream.send([{"content": REPORT}])
        stream.wait_for("documents", 2)
        wait_until(lambda: query("threatweave_documents_total > 1"), "a scrape")

        for expression, labels in [*panel_queries(), *((name, set()) for name in alert_metrics())]:
            series = wait_until(lambda e=expression: query(e), expression, seconds=60)
            assert labels <= series[0]["metric"].keys(), expression
        assert query('ALERTS{alertstate="firing"}') == []
