"""A loopback proxy before a real Triton. It adds TLS and a token, and spoils answers when told."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
from tritonclient.grpc.service_pb2 import ModelConfigResponse, ModelInferRequest, ModelInferResponse

from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY

CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_http_proxy", 0),
]


class TritonGateway(grpc.GenericRpcHandler):
    def __init__(self, url, *, credentials=None, token=None):
        self.fault = None
        """None, "errors", "empty" or "hang". Only inference fails, so health checks still pass."""
        self.refuses = lambda request: False
        """Picks single requests to fail."""
        self.bundle = None
        """A version to claim in place of the real one."""
        self.spoiled = 0
        self.calls = Counter()
        self._token = token
        self._channel = grpc.insecure_channel(url, CHANNEL)
        self._server = grpc.server(ThreadPoolExecutor(64), [self], options=CHANNEL)
        if credentials:
            port = self._server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = self._server.add_insecure_port("127.0.0.1:0")
        self.url = f"127.0.0.1:{port}"
        self._server.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()
        self._channel.close()

    def service(self, details):
        def relay(request, context):
            authorization = dict(details.invocation_metadata).get("authorization")
            if self._token and authorization != f"Bearer {self._token}":
                context.abort(grpc.StatusCode.UNAUTHENTICATED, "wrong token")
            method = details.method.rpartition("/")[2]
            self.calls[method] += 1
            fault = None
            if method == "ModelInfer":
                fault = "errors" if self.refuses(request) else self.fault
            self.spoiled += fault is not None
            while fault == "hang" == self.fault and context.is_active():
                time.sleep(0.1)
            if fault == "errors" or not context.is_active():
                context.abort(grpc.StatusCode.INTERNAL, "out of memory")
            try:
                forward = self._channel.unary_unary(details.method)
                response = forward(request, timeout=600)
            except grpc.RpcError as error:
                context.abort(error.code(), error.details())
            if method == "ModelConfig" and self.bundle:
                return _of_bundle(response, self.bundle)
            return _emptied(response) if fault == "empty" else response

        return grpc.unary_unary_rpc_method_handler(relay)


def holds_token(word):
    """Tells the requests that hold the word's longest piece."""
    pieces = Bundle(SHIPPED_REPOSITORY).tokenizer.encode(word, add_special_tokens=False)
    _, token = max(zip(map(len, pieces.tokens), pieces.ids, strict=True))

    def holds(encoded):
        tensors = ModelInferRequest.FromString(encoded).raw_input_contents
        return any(token in np.frombuffer(tensor, np.int32) for tensor in tensors)

    return holds


def _of_bundle(encoded, version):
    response = ModelConfigResponse.FromString(encoded)
    response.config.parameters["bundle"].string_value = version
    return response.SerializeToString()


def _emptied(encoded):
    response = ModelInferResponse.FromString(encoded)
    response.raw_output_contents[:] = [b""] * len(response.outputs)
    return response.SerializeToString()
