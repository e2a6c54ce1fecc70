"""How Triton is set up: the shipped configurations, and the local server."""

import grpc
import numpy as np
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2, service_pb2, service_pb2_grpc

from tests.worker.servers import DEADLINE_SECONDS
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.triton_configs import MOST_ENCODERS, tuned_for_cpu

OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]


def parsed(text):
    return text_format.Parse(text, model_config_pb2.ModelConfig())


def test_the_shipped_models_have_the_local_servers_settings():
    texts = {p.parent.name: p.read_text() for p in SHIPPED_REPOSITORY.glob("*/config.pbtxt")}
    assert all(text == tuned_for_cpu(text) for text in texts.values())
    encoder, head = parsed(texts["encoder"]), parsed(texts["ner"])

    assert not encoder.HasField("dynamic_batching")
    assert [config.instance_group[0].count for config in (encoder, head)] == [MOST_ENCODERS, 1]
    assert parsed(tuned_for_cpu(texts["encoder"], cores=2)).instance_group[0].count == 2
    for config in (encoder, head):
        assert config.parameters["intra_op_thread_count"].string_value == "1"


def test_a_model_for_a_gpu_keeps_its_batching():
    config = (
        'input { name: "input_ids" }\ndynamic_batching { }\ninstance_group { kind: KIND_GPU }\n'
    )
    assert tuned_for_cpu(config) == config


def sentences(length):
    request = service_pb2.ModelInferRequest(model_name="read_sentences")
    request.inputs.add(name="input_ids", datatype="INT32", shape=[2, length])
    request.raw_input_contents.append(np.full((2, length), 7, np.int32).tobytes())
    return request


def test_triton_goes_on_serving_when_clients_vanish_with_calls_in_flight(triton):
    for _ in range(40):
        with grpc.insecure_channel(triton.url, OWN_CONNECTION) as channel:
            infer = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer
            calls = [infer.future(sentences(length)) for length in range(20, 28)]
            assert calls[0].result(DEADLINE_SECONDS).raw_output_contents
