"""A loopback proxy before a single broker. It adds TLS and SASL, and fails when told to."""

import base64
import contextlib
import hashlib
import hmac
import io
import socket
import struct
import threading

from aiokafka.protocol.produce import ProduceRequest_v7, ProduceResponse_v7

PRODUCE, METADATA, FIND_COORDINATOR, JOIN_GROUP = 0, 3, 10, 11
SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 17, 18, 36
TOPIC_AUTHORIZATION_FAILED, SASL_AUTHENTICATION_FAILED = 29, 58
# The last versions of these requests with fixed-width lengths, which are simple to read.
HIGHEST_VERSIONS = {PRODUCE: 7, SASL_HANDSHAKE: 1, SASL_AUTHENTICATE: 1}
USER, PASSWORD, TOKEN = "analyst", "correct horse 马", "token.of.analyst"


class KafkaGateway:
    def __init__(self, broker, *, tls=None, mechanism=None, coordinator=None):
        host, port = broker.rsplit(":", 1)
        self._broker = (host, int(port))
        self._tls, self._mechanism, self._coordinator = tls, mechanism, coordinator
        self._versions = HIGHEST_VERSIONS | (coordinator.versions if coordinator else {})
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._port = self._listener.getsockname()[1]
        self._connections = set()
        self.address = f"127.0.0.1:{self._port}"
        self.is_cut = False
        self.refused_topic = None
        self.join_error = None
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def cut(self):
        self.is_cut = True
        for connection in self._connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.is_cut, self.refused_topic = False, None

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError, EOFError):
            stack.enter_context(client).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                client = stack.enter_context(self._tls.wrap_socket(client, server_side=True))
            upstream = stack.enter_context(socket.create_connection(self._broker))
            upstream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for connection in (client, upstream):
                self._connections.add(connection)
                stack.callback(self._connections.discard, connection)
            self._relay(client, upstream)

    def _relay(self, client, upstream):
        login = _Login(self._mechanism)
        while not self.is_cut:
            request = _receive(client)
            key, version, name_length = struct.unpack_from(">hh4xh", request)
            correlation, body = request[4:8], request[10 + max(0, name_length) :]
            if key in (SASL_HANDSHAKE, SASL_AUTHENTICATE):
                _send(client, correlation + login.answer(key, version, body))
            elif not (login.accepted or key == API_VERSIONS):
                return
            elif key == PRODUCE and (refusal := self._refusal(body)):
                _send(client, correlation + refusal)
            elif self._coordinator and (answer := self._coordinator.answer(key, body)):
                _send(client, correlation + answer)
            else:
                _send(upstream, request)
                _send(client, self._rewritten(key, version, _receive(upstream)))

    def _refusal(self, body):
        if not self.refused_topic:
            return None
        topics = ProduceRequest_v7.SCHEMA.decode(io.BytesIO(body))[-1]
        if self.refused_topic not in dict(topics):
            return None
        errors = [
            (name, [(number, TOPIC_AUTHORIZATION_FAILED, -1, -1, -1) for number, _ in partitions])
            for name, partitions in topics
        ]
        return ProduceResponse_v7.SCHEMA.encode((errors, 0))

    def _rewritten(self, key, version, response):
        if key in (METADATA, FIND_COORDINATOR):
            host, port = self._broker[0].encode(), self._broker[1]
            return response.replace(host + port.to_bytes(4), host + self._port.to_bytes(4))
        if key == JOIN_GROUP and self.join_error:
            return response[:8] + self.join_error.to_bytes(2) + response[10:]
        if key != API_VERSIONS or response[4:6] != bytes(2):
            return response
        compact = version >= 3
        first, width = (7, 7) if compact else (10, 6)
        count = response[6] - 1 if compact else int.from_bytes(response[6:10])
        patched = bytearray(response)
        for start in range(first, first + count * width, width):
            api, _, highest = struct.unpack_from(">hhh", patched, start)
            struct.pack_into(">h", patched, start + 4, min(highest, self._versions.get(api, 99)))
        return bytes(patched)


class _Login:
    """The server's side of RFC 4616 (PLAIN), RFC 5802 (SCRAM) and RFC 7628 (OAUTHBEARER)."""

    def __init__(self, mechanism):
        self._mechanism = mechanism
        self._exchange = None
        self.accepted = mechanism is None

    def answer(self, key, version, body):
        if key == SASL_HANDSHAKE:
            name = self._mechanism.encode()
            return struct.pack(">hih", 0 if body[2:] == name else 33, 1, len(name)) + name
        reply = self._step(body[4:])
        lifetime = bytes(8) if version else b""
        if reply is None:
            return struct.pack(">hh6si", SASL_AUTHENTICATION_FAILED, 6, b"Denied", 0) + lifetime
        return struct.pack(">hhi", 0, -1, len(reply)) + reply + lifetime

    def _step(self, message):
        if self._mechanism == "PLAIN":
            self.accepted = message.decode().split("\0")[1:] == [USER, PASSWORD]
        elif self._mechanism == "OAUTHBEARER":
            self.accepted = f"auth=Bearer {TOKEN}" in message.decode().split("\1")
        else:
            return self._scram(message)
        return b"" if self.accepted else None

    def _scram(self, message):
        fields = dict(part.split(b"=", 1) for part in message.split(b",") if b"=" in part)
        if self._exchange is None:
            challenge = b"r=%bserver,s=%b,i=4096" % (fields[b"r"], base64.b64encode(b"salt"))
            self._exchange = [message.split(b",", 2)[2], challenge]
            return challenge if fields[b"n"] == USER.encode() else None
        digest = "sha" + self._mechanism[-3:]
        signed = b",".join([*self._exchange, message.rpartition(b",p=")[0]])
        salted = hashlib.pbkdf2_hmac(digest, PASSWORD.encode(), b"salt", 4096)
        client_key = hmac.digest(salted, b"Client Key", digest)
        signature = hmac.digest(hashlib.new(digest, client_key).digest(), signed, digest)
        proof = bytes(a ^ b for a, b in zip(client_key, signature, strict=True))
        self.accepted = base64.b64decode(fields[b"p"]) == proof
        verifier = hmac.digest(hmac.digest(salted, b"Server Key", digest), signed, digest)
        return b"v=" + base64.b64encode(verifier) if self.accepted else None


def _receive(connection):
    return _exactly(connection, int.from_bytes(_exactly(connection, 4)))


def _exactly(connection, size):
    data = bytearray()
    while len(data) < size:
        if not (chunk := connection.recv(min(size - len(data), 2**20))):
            raise EOFError
        data += chunk
    return bytes(data)


def _send(connection, frame):
    connection.sendall(len(frame).to_bytes(4) + frame)
