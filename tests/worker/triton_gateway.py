"""A loopback proxy before a real Triton. It adds TLS and a token, and spoils answers when told."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from tritonclient.grpc.service_pb2 import ModelInferResponse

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
        self.spoiled = 0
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
            fault = self.fault if details.method.endswith("/ModelInfer") else None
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
            return _emptied(response) if fault == "empty" else response

        return grpc.unary_unary_rpc_method_handler(relay)


def _emptied(encoded):
    response = ModelInferResponse.FromString(encoded)
    response.raw_output_contents[:] = [b""] * len(response.outputs)
    return response.SerializeToString()
