"""The shipped catalogue, its codes, and `threatweave knowledge`."""

import json
import os
import subprocess
import sys

import pytest

from threatweave.knowledge import KnownNames
from threatweave.knowledge.known import systems_in


@pytest.fixture(scope="module")
def known():
    return KnownNames()


def refs(result, value):
    (entity,) = (event.entity for event in result.entities if event.entity.value == value)
    return [ref.id for ref in entity.refs]


def test_a_revoked_technique_is_labelled_as_its_successor(in_process):
    result = in_process.enrich("See T1562.001 and T1070.001.")
    assert {(label.id, label.name) for label in result.document.labels if label.score == 1} == {
        ("T1685", "Disable or Modify Tools"),
        ("T1685.005", "Clear Windows Event Logs"),
    }
    assert refs(result, "T1562.001") == ["T1685"]


def test_a_name_with_c2_at_its_end_gets_its_ref(known):
    assert known.refs("malware", "LummaC2")[0].id == "S1213"


@pytest.mark.parametrize(
    ("context", "is_qakbot"),
    [
        ("It spreads between MIPS routers over telnet.", False),
        ("It is a Windows DLL.", True),
        ("", True),
    ],
)
def test_an_alias_on_another_system_is_another_malware(known, context, is_qakbot):
    found = known.refs("malware", "QBOT", lambda: systems_in(context))
    assert ("S0650" in [ref.id for ref in found]) is is_qakbot


@pytest.mark.parametrize(
    ("kind", "name", "codes"),
    [
        ("location", "the U.S.", ["US"]),
        ("location", "North Korean", ["KP"]),
        ("location", "德国", ["DE"]),
        ("location", "中东地区", ["western-asia"]),
        ("location", "Springfield", []),
        ("sector", "oil and Banking firms", ["energy", "financial-services"]),
        ("sector", "non-governmental organizations", ["non-profit"]),
        ("sector", "政府机构", ["government"]),
    ],
)
def test_places_and_sectors_have_codes(known, kind, name, codes):
    assert [ref.id for ref in known.refs(kind, name)] == codes


@pytest.fixture
def command(tmp_path):
    def run(*arguments):
        program = [sys.executable, "-c", "from threatweave.cli.main import main; main()"]
        folders = {
            "XDG_DATA_HOME": str(tmp_path / "data"),
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
        }
        arguments = [*program, *map(str, arguments)]
        return subprocess.run(arguments, env=os.environ | folders, capture_output=True, text=True)

    return run


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def test_an_update_is_used_with_no_release(tmp_path, command):
    actor = {"value": "Zinthar Collective", "uuid": "u-1"}
    write(tmp_path / "new/clusters/threat-actor.json", {"version": 10**6, "values": [actor]})
    write(tmp_path / "new/clusters/rat.json", {"version": 1, "values": []})
    hosts = {"version": 10**9, "list": ["qx7-cdnsync.top"]}
    write(tmp_path / "new/lists/microsoft/list.json", hosts)
    shown = command("knowledge", tmp_path / "new").stdout
    assert shown.startswith("Updated threat-actor, microsoft\n")
    assert "version 1000000 " in shown
    (tmp_path / "a.txt").write_text("Zinthar Collective mentions qx7-cdnsync.top.")
    lines = command("enrich", "--rules-only", tmp_path / "a.txt").stdout.splitlines()
    name, host = (json.loads(line)["entity"] for line in lines[:2])
    assert (name["refs"][0]["id"], host["verdict"]) == ("u-1", "benign")


def test_one_bad_file_changes_nothing(tmp_path, command):
    write(tmp_path / "new/clusters/rat.json", {"version": 10**6, "values": []})
    write(tmp_path / "new/clusters/tool.json", {"values": "cut short"})
    result = command("knowledge", tmp_path / "new")
    assert result.returncode == 1
    assert "tool.json" in result.stderr
    assert not (tmp_path / "data").exists()


def test_a_folder_with_nothing_to_take_is_named(tmp_path, command):
    assert "holds no copy of misp-galaxy" in command("knowledge", tmp_path).stderr
