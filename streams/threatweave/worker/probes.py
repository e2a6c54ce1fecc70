"""The worker's one listener: /metrics, /healthz and /readyz."""

import socket
import threading
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from threatweave.domain.errors import SetupError
from threatweave.settings import Http
from threatweave.telemetry.health import Health


def serve_probes(http: Http, metrics: CollectorRegistry, health: Health) -> ThreadingHTTPServer:
    """Serves from threads, so that the probes still answer when the event loop is stuck."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    super().do_GET()
                case "/healthz":
                    self._answer(health.alive, "the event loop is stuck")
                case "/readyz":
                    waiting_for = ", ".join(health.failing) or "the consumer group"
                    self._answer(health.ready, f"waiting for {waiting_for}")
                case _:
                    self.send_error(404)

        def _answer(self, ok: bool, trouble: str) -> None:
            self.send_response(200 if ok else 503)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(f"{'ok' if ok else trouble}\n".encode())

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in http.host else socket.AF_INET

        def handle_error(self, request: object, client_address: object) -> None:
            """A scraper that hangs up is no news, and a traceback would break the JSON log."""

    try:
        server = Server((http.host, http.port), Handler)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {http.host}:{http.port} ({error.strerror}): "
            "set http.host or http.port"
        ) from None
    threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
    return server
