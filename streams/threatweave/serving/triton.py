"""The models on a Triton server, over gRPC."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tenacity import (
    RetryError,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)
from tritonclient.grpc import InferenceServerClient, InferInput
from tritonclient.grpc.model_config_pb2 import DataType
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype

from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.serving.bundle import Bundle
from threatweave.serving.options import TritonOptions
from threatweave.serving.ordered_calls import OrderedPool
from threatweave.serving.protocol import FailedRequestError, RefusedLoginError, Tensors

_CHANNEL = [
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", -1),
    # gRPC's own back-off grows to two minutes, long after a server is back.
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]
# No Triton restarts this quickly, so a config is trusted that long unless a call fails.
_CONFIG_SECONDS = 0.25
# Enough that a Triton which fails calls at random is not taken for a bad document.
_ATTEMPTS = _PROBES = 4
_FIRST_PAUSE_SECONDS = 0.5
_PROBE_TOKENS = 8
_PROBE_SECONDS = 5.0
_BAD_TOKEN = "the token is not one line of ASCII"
# gRPC tells a refused certificate from an outage only in words. The first match holds.
_SETTING_BY_REFUSAL = {
    "CERTIFICATE_VERIFY_FAILED": "ca_file",
    "Hostname Verification": "url",
    "StatusCode.UNAUTHENTICATED": "token_file",
    "StatusCode.PERMISSION_DENIED": "token_file",
    _BAD_TOKEN: "token_file",
}


def _read_token(path: Path) -> str:
    token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not (token.isascii() and token.isprintable()):
        raise OSError(_BAD_TOKEN)
    return token


class TritonRuntime:
    def __init__(self, bundle: Bundle, options: TritonOptions) -> None:
        self._version, self._options = bundle.version, options
        self._called = bundle.called_models
        self._client = InferenceServerClient(
            options.url,
            ssl=options.tls,
            root_certificates=options.ca_file,
            private_key=options.key_file,
            certificate_chain=options.certificate_file,
            channel_args=_CHANNEL,
        )
        self._pool = OrderedPool(options.requests_in_flight)
        self._has_answered = False
        self._configs: dict[str, tuple[float, Any]] = {}

    def run(self, model: str, requests: Iterable[Tensors]) -> Iterator[Tensors]:
        # Triton may have been restarted on another bundle, whose ids mean other words.
        fresh_until, config = self._configs.get(model, (0, None))
        if time.monotonic() >= fresh_until:
            config = self._config(model)
        return self._pool.map(partial(self._answer, config), requests)

    def check(self) -> None:
        for model in self._called:
            self._config(model)

    def close(self) -> None:
        self._pool.close()
        self._client.close()

    @contextmanager
    def _call(self) -> Iterator[dict[str, Any]]:
        """The options of one call. The token is read each time, so that it can be rotated."""
        try:
            token = self._options.token_file and _read_token(self._options.token_file)
            headers = {"authorization": f"Bearer {token}"} if token else None
            yield {"headers": headers, "client_timeout": self._options.timeout_seconds}
        except (InferenceServerException, OSError) as error:
            self._configs.clear()
            trouble = f"Triton at {self._options.url} failed: {error}"
            # Later on, the same refusal may be a token or a certificate about to be renewed.
            for words, setting in _SETTING_BY_REFUSAL.items():
                if words in str(error) and not self._has_answered:
                    raise RefusedLoginError(f"{trouble}; check enrich.triton.{setting}") from error
            raise UnavailableError(trouble) from error
        self._has_answered = True

    def _config(self, model: str) -> Any:
        with self._call() as call:
            config = self._client.get_model_config(model, **call).config
        served = config.parameters["bundle"].string_value
        if served != self._version:
            raise SetupError(
                f"Triton serves bundle {served or 'unknown'}, but the tokenizer and labels here "
                f"are of {self._version}: give both the same model repository"
            )
        self._configs[model] = (time.monotonic() + _CONFIG_SECONDS, config)
        return config

    def _answer(self, config: Any, request: Tensors) -> Tensors:
        """A failure is an outage if a probe fails too. Otherwise the request is tried again."""
        retrying = Retrying(
            retry=retry_if_exception_type(UnavailableError),
            after=lambda _: self._probe(config.name),
            wait=wait_exponential(multiplier=_FIRST_PAUSE_SECONDS),
            stop=stop_after_attempt(_ATTEMPTS),
        )
        try:
            return retrying(self._infer, config, request)
        except RetryError as error:
            failure = error.last_attempt.exception()
            raise FailedRequestError(
                f"Triton's {config.name} answers a probe, yet failed one request {_ATTEMPTS} "
                f"times: {failure}"
            ) from failure

    def _probe(self, model: str) -> None:
        """Raises unless the model answers a short row of zeros, which every model takes."""
        config = self._config(model)
        zeros = {
            port.name: np.zeros(
                (1, *(_PROBE_TOKENS if n < 0 else n for n in port.dims)),
                triton_to_np_dtype(DataType.Name(port.data_type).removeprefix("TYPE_")),
            )
            for port in config.input
        }
        seconds = min(_PROBE_SECONDS, self._options.timeout_seconds)
        for _ in range(_PROBES):
            self._infer(config, zeros, client_timeout=seconds)

    def _infer(self, config: Any, request: Tensors, **overrides: float) -> Tensors:
        model = config.name
        inputs = [
            InferInput(name, value.shape, np_to_triton_dtype(value.dtype)).set_data_from_numpy(
                value
            )
            for name, value in request.items()
        ]
        with self._call() as call:
            response = self._client.infer(model, inputs, **call | overrides)
        first = next(iter(request.values()))
        answer = {}
        for port in config.output:
            # The one open dimension is a tag for each token after the start token.
            shape = (len(first), *(first.shape[1] - 1 if n < 0 else n for n in port.dims))
            try:
                tensor = response.as_numpy(port.name)
            except ValueError:
                tensor = None
            if tensor is None or tensor.shape != shape or not np.isfinite(tensor).all():
                raise UnavailableError(f"Triton's {model} gave an empty or wrong {port.name}")
            answer[port.name] = tensor
        return answer
