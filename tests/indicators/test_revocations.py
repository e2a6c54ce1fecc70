"""What the writer adds to the STIX topic."""

import msgspec
import pytest

from tests.export.builders import indicator
from tests.export.validation import assert_valid_stix
from threatweave.settings import Settings
from threatweave.state.indicators.revocations import overrulings


def sent(event, *, then_tombstone=False, stix=True):
    key = event.indicator.key.encode()
    records = [(key, msgspec.json.encode(event)), *[(key, None)] * then_tombstone]
    made = overrulings(Settings(exports={"stix": stix}), records)
    bundles = [msgspec.json.decode(record.value) for record in made]
    for bundle in bundles:
        assert_valid_stix(bundle)
    return [item for bundle in bundles for item in bundle["objects"] if "pattern" in item]


@pytest.mark.parametrize(
    ("fields", "revoked"),
    [
        ({}, []),
        ({"status": "expired"}, []),
        ({"status": "withdrawn"}, [True]),
        ({"status": "withdrawn", "tlp": "red"}, []),
        ({"analyst": "malicious"}, [False]),
        ({"revision": 2}, [False]),
        ({"revision": 2, "new_from": "red"}, []),
    ],
)
def test_only_what_overrules_the_documents_is_sent(fields, revoked):
    event = indicator("ipv4", "203.0.113.7", **fields)
    assert ["revoked" in item for item in sent(event)] == revoked
    assert sent(event, stix=False) == []


def test_a_forgotten_value_is_revoked_by_its_id_alone():
    event = indicator("email", "kite@example.org", "withdrawn")
    [named], [erased] = sent(event), sent(event, then_tombstone=True)
    assert (erased["id"], erased["revoked"]) == (named["id"], True)
    assert "kite@" not in str(erased)
