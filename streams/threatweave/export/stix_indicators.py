"""Malicious values as STIX indicators, from one document or from the indicator state."""

from collections.abc import Iterator

from msgspec.structs import replace

from threatweave.domain.indicators import IndicatorView
from threatweave.export.display import description_of
from threatweave.export.listing import RefsOf
from threatweave.export.stix_core import Maker, StixObject, stix_id
from threatweave.export.stix_names import named_object, relationship
from threatweave.export.stix_observables import Observation, observations
from threatweave.export.values import timestamp

# STIX wants a pattern even in a revoked indicator.
_ERASED = {"name": "Forgotten", "pattern": "[domain-name:value = 'forgotten.invalid']"}


def indicator_object(view: IndicatorView, observation: Observation, maker: Maker) -> StixObject:
    """A revoked id may never live again, so a value that comes back gets a new one."""
    pattern = observation.pattern
    identity = {"pattern": pattern} | ({"revivals": view.revivals} if view.revivals else {})
    return maker.domain_object(
        "indicator",
        identity,
        view.confidence,
        name=view.indicator.value,
        description=description_of(view.indicator.type, view.roles, view.indicates),
        labels=list(dict.fromkeys([*view.roles, *(name.value for name in view.indicates)])),
        indicator_types=["malicious-activity"],
        pattern=pattern,
        pattern_type="stix",
        valid_from=timestamp(view.first_seen),
        valid_until=timestamp(view.valid_until) if view.valid_until > view.first_seen else None,
        revoked=view.status == "withdrawn" or None,
    )


def indications(
    view: IndicatorView, indicator: StixObject, maker: Maker, refs_of: RefsOf
) -> Iterator[StixObject]:
    """Each name that the value belongs to, and an `indicates` relationship to it."""
    for name in view.indicates:
        refs = refs_of(name.type, name.value)
        if target := named_object(maker, name.type, name.value, refs, name.confidence):
            yield target
            yield relationship(maker, indicator, "indicates", target, name.confidence)


def current_objects(view: IndicatorView, refs_of: RefsOf) -> Iterator[StixObject]:
    """One revision from the state, with all that it refers to. It depends on nothing else."""
    maker = Maker(view.tlp, timestamp(view.modified))
    yield from maker.preamble
    for observation in observations(view.indicator.type, view.indicator.value):
        indicator = indicator_object(view, observation, maker)
        yield indicator
        if view.status == "withdrawn":
            continue
        if observable := observation.observable(maker):
            yield observable
            yield relationship(maker, indicator, "based-on", observable, view.confidence)
        yield from indications(view, indicator, maker, refs_of)


def overruling_bundle(view: IndicatorView, *, erase: bool) -> StixObject | None:
    """A revision that supersedes what documents' bundles say. `erase` leaves the value out."""
    maker = Maker(view.tlp, timestamp(view.modified))
    views = [view]
    if view.revivals and view.status == "withdrawn":
        # Documents know of no return, and go on using the first id.
        views.append(replace(view, revivals=0))
    indicators = [
        indicator_object(each, observation, maker) | (_ERASED if erase else {})
        for observation in observations(view.indicator.type, view.indicator.value)
        for each in views
    ]
    bundle = {"type": "bundle", "id": stix_id("bundle", event_id=view.event_id)}
    return bundle | {"objects": [*maker.preamble, *indicators]} if indicators else None
