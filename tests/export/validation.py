import json
from pathlib import Path

from jsonschema import Draft202012Validator
from pymisp import MISPEvent
from stix2validator import validate_instance

DOCS = Path(__file__).parents[2] / "docs"


def validator(name):
    schema = json.loads((DOCS / "schemas" / f"{name}.schema.json").read_bytes())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def assert_valid_stix(bundle):
    result = validate_instance(bundle)
    assert result.is_valid, [str(error) for error in result.errors]
    ids = [item["id"] for item in bundle["objects"]]
    assert len(ids) == len(set(ids))


def loaded_by_pymisp(event):
    loaded = MISPEvent()
    loaded.load(json.dumps(event))
    allowed = loaded.describe_types["category_type_mappings"]
    for attribute in event["Event"]["Attribute"]:
        assert attribute["type"] in allowed[attribute["category"]]
    assert len({attribute.uuid for attribute in loaded.attributes}) == len(loaded.attributes)
    return loaded
