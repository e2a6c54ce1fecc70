import json
import shutil
import socket

import pytest

from threatweave import Enricher
from threatweave.domain.errors import SetupError, UnavailableError
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.migrations import BUNDLE_FORMAT
from threatweave.serving.server import LocalTriton, free_ports


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED_REPOSITORY, tmp_path / "models")


def edit_manifest(folder, **changes):
    path = folder / "bundle.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def test_the_weights_fit_their_budget():
    assert max(path.stat().st_size for path in SHIPPED_REPOSITORY.rglob("*")) < 45_000_000
    assert sum(path.stat().st_size for path in SHIPPED_REPOSITORY.rglob("*")) < 150_000_000


@pytest.mark.parametrize("name", ["tokenizer.json", "ner/1/model.onnx", "encoder/1/embeddings.bin"])
def test_a_changed_file_is_refused_by_name(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes() + b" ")
    with pytest.raises(SetupError, match=name):
        Enricher(models=copy)


def test_the_second_look_is_verified_before_it_is_used_and_only_then(copy):
    name, text = "second_look/1/embeddings.bin", "APT28 used X-Agent and Mimikatz against NATO."
    (copy / name).write_bytes(b"")
    with pytest.raises(SetupError, match=name):
        Enricher(models=copy)
    with Enricher(models=copy, fast=True) as enricher:
        assert enricher.enrich(text).entities
    with Enricher(models=copy, lazy=True) as enricher:
        assert enricher.enrich("It resolves to 8.8.8.8 now.").entities
        with pytest.raises(SetupError, match=name):
            enricher.enrich(text)


def test_a_newer_format_asks_for_an_upgrade(copy):
    edit_manifest(copy, format=BUNDLE_FORMAT + 1, labels="changed")
    with pytest.raises(SetupError, match="upgrade"):
        Enricher(models=copy)


def test_a_folder_without_models(tmp_path):
    with pytest.raises(SetupError, match="not a model repository"):
        Enricher(models=tmp_path)


def test_triton_on_another_bundle_is_refused(copy, triton):
    edit_manifest(copy, window=64)
    with pytest.raises(SetupError, match="same model repository"):
        Enricher(models=copy, triton=triton.url).enrich("Some text.")


def test_no_triton_means_no_result():
    with pytest.raises(UnavailableError):
        Enricher(triton=f"127.0.0.1:{free_ports().grpc}").enrich("Some text.")


def test_a_taken_port_is_named():
    ports = free_ports()
    with (
        socket.create_server(("127.0.0.1", ports.grpc)),
        pytest.raises(SetupError, match=str(ports.grpc)),
        LocalTriton(ports=ports),
    ):
        pass
