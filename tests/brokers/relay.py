"""A network between clients and plaintext brokers, which a test can cut."""

import contextlib
import socket
import threading


class Relay:
    """Clients given `address` reach every broker through it. It answers nothing itself.

    Brokers tell clients where they are, so their ports are replaced in each response.
    """

    def __init__(self, brokers):
        self._listeners = {}
        self._rewrites = {}
        for broker in brokers.split(","):
            host, port = broker.rsplit(":", 1)
            listener = self._listeners[host, int(port)] = socket.create_server(("127.0.0.1", 0))
            theirs, ours = int(port).to_bytes(4), listener.getsockname()[1].to_bytes(4)
            self._rewrites[host.encode() + theirs] = host.encode() + ours
        self.address = ",".join(
            f"127.0.0.1:{listener.getsockname()[1]}" for listener in self._listeners.values()
        )
        self.before_request = lambda request: None
        """Sees each request's bytes, and delays the request for as long as it takes."""
        self._connections = set()
        self._is_cut = False
        for broker, listener in self._listeners.items():
            _in_background(self._accept, listener, broker)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()
        for listener in self._listeners.values():
            _shut(listener)
            listener.close()

    def cut(self):
        self._is_cut = True
        for connection in self._connections.copy():
            _shut(connection)

    def mend(self):
        self._is_cut = False

    def _accept(self, listener, broker):
        with contextlib.suppress(OSError):
            while True:
                _in_background(self._serve, listener.accept()[0], broker)

    def _serve(self, client, broker):
        with client, contextlib.suppress(OSError), socket.create_connection(broker) as upstream:
            for connection in (client, upstream):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections.add(client)
            responses = _in_background(self._pump, upstream, client, self._rewritten)
            self._pump(client, upstream, self._shown)
            responses.join()
        self._connections.discard(client)

    def _pump(self, source, target, change):
        with contextlib.suppress(OSError), source.makefile("rb") as frames:
            while not self._is_cut and len(prefix := frames.read(4)) == 4:
                size = int.from_bytes(prefix)
                if len(frame := frames.read(size)) < size:
                    break
                target.sendall(prefix + change(frame))
        _shut(source)
        _shut(target)

    def _shown(self, request):
        self.before_request(request)
        return request

    def _rewritten(self, response):
        for theirs, ours in self._rewrites.items():
            response = response.replace(theirs, ours)
        return response


def _in_background(job, *arguments):
    thread = threading.Thread(target=job, args=arguments, daemon=True)
    thread.start()
    return thread


def _shut(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
