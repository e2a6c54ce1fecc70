import pytest

from tests.identity.world import World, link, page, sets
from threatweave.domain.errors import SetupError
from threatweave.state.clusters.cluster_store import ClusterStore
from threatweave.state.compacted import encoded

NAME = "telegram:quiet_heron"


def traces(world, folder=None):
    """The places that still hold the name, once the brokers have compacted."""
    places = {
        name: b"".join(entry.key + entry.value for entry in topic.compacted())
        for name, topic in world.topics._asdict().items()
    }
    places |= {path.name: path.read_bytes() for path in folder.iterdir()} if folder else {}
    return [place for place, data in places.items() if b"quiet_heron" in data.lower()]


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path / "store.sqlite")
    world.send(
        page(
            "profile-quiet_heron", f"{NAME} a b", url="https://t.example/Quiet_Heron", wording="1"
        ),
        page("2", f"{NAME} c"),
        page("doubtful", f"{NAME} d", score=0.1),
        link(f"{NAME} e", note="seen together"),
        *(page(f"other-{n}", f"x{n} y{n}") for n in range(200)),
    )
    yield world
    world.database.close()


def test_it_leaves_the_topics_and_every_byte_of_the_store(world, tmp_path, monkeypatch):
    monkeypatch.setattr(ClusterStore, "RECORDS_A_STEP", 3)
    assert {"evidence", "events"} < set(traces(world, tmp_path))
    cluster_id = world.id_of("a")
    world.send(world.forget_record(NAME))
    assert traces(world, tmp_path) == []
    assert world.by_id[cluster_id] in sets("a b")
    assert len(world.clusters) == 201
    assert [record.applied for record in world.keeper.replica.store.forgotten.records] == [True]


def test_neither_a_replay_nor_a_new_page_brings_it_back(world, tmp_path):
    originals = [entry[1:] for entry in world.topics.evidence.entries]
    world.send(world.forget_record(NAME))
    world.topics.evidence.append(originals)
    [event] = world.send(page("new", f"{NAME} f g"), link(f"{NAME} a"))
    assert [member.value for member in event.members] == ["f", "g"]
    assert traces(world, tmp_path) == []


def test_a_store_rebuilt_before_compaction_is_clean_too(world, tmp_path_factory, monkeypatch):
    monkeypatch.setattr("threatweave.state.replica.BATCH", 50)
    world.send(world.forget_record(NAME))
    folder = tmp_path_factory.mktemp("rebuilt")
    rebuilt = World(folder / "store.sqlite")
    rebuilt.topics = world.topics
    rebuilt.restart()
    assert rebuilt.send() == []
    assert traces(rebuilt, folder) == []


def test_a_plain_value_goes_under_every_type_and_from_addresses_and_notes(world, tmp_path):
    world.send(
        page("3", "twitter:Quiet_Heron h i"),
        page("4", "j k", url="https://forum.example/u/%40quiet_heron?tab=1"),
        link("j l", note="Both belong to quiet_heron."),
    )
    world.send(world.forget_record("*:quiet_heron"))
    assert traces(world, tmp_path) == []
    assert sets("h i", "j k l") < world.clusters


@pytest.mark.parametrize("name", [NAME, "*:quiet_heron"])
@pytest.mark.parametrize(
    "address",
    [
        "https://t.me/Quiet_Heron",
        "https://quiet_heron.blog.example/",
        "https://forum.example/members/1041-quiet_heron.html",
        "https://forum.example/用户quiet_heron",
    ],
)
def test_it_leaves_the_address_of_a_page_that_does_not_group_it(name, address):
    world = World()
    world.send(page(address, "j k", url=address, wording="1"))
    world.send(world.forget_record(name))
    assert traces(world) == []
    assert world.clusters == sets("j k")


def test_a_member_that_spells_it_out_goes_as_its_entity_does():
    world = World()
    world.send(
        page("1", "email:quiet_heron@example.org j k"), link("jabber:quiet_heron@x.example j")
    )
    world.send(world.forget_record(NAME))
    assert traces(world) == []
    assert world.clusters == sets("j k")


def test_a_phone_number_leaves_an_address_that_has_no_plus():
    world = World()
    world.send(world.forget_record("*:+442079460958"), page("1", "j k", url="wa.me/442079460958"))
    assert not any(b"442079460958" in entry.value for entry in world.topics.evidence.compacted())


def test_a_short_handle_spares_the_addresses_of_a_site_named_alike():
    world = World()
    record = page("forum-1", "j k", url="https://forum.example/1")
    world.send(world.forget_record("*:forum"), record)
    assert world.topics.evidence.compacted()[-2][1:] == encoded(record)


def test_a_typed_name_spares_its_namesakes(world):
    world.send(page("3", "twitter:quiet_heron h"), world.forget_record(NAME))
    assert sets("twitter:quiet_heron h") < world.clusters


def test_taken_off_the_list_it_can_return_with_new_evidence(world):
    record = world.forget_record(NAME)
    world.send(record)
    world.topics.evidence.append([(record.key.encode(), None)])
    assert world.send() == []
    world.send(page("new", f"{NAME} f"))
    assert sets(f"{NAME} f") < world.clusters


def test_two_installations_hash_a_name_differently():
    assert World().forget_record(NAME).digest != World().forget_record(NAME).digest


def test_a_writer_without_the_secret_stops_and_later_catches_up(tmp_path):
    (secret := tmp_path / "secret").write_text("correct horse\n")
    world = World(forget_secret_file=secret)
    world.send(world.forget_record(NAME))
    right = world.settings
    world.settings = World().settings
    world.restart()
    with pytest.raises(SetupError, match="forget_secret_file"):
        world.send(page("1", f"{NAME} a b"))
    assert world.events() == []
    world.settings = right
    world.restart()
    world.settle()
    assert world.clusters == sets("a b")
    assert traces(world) == []


def test_setting_a_secret_keeps_earlier_entries_in_force(tmp_path):
    world = World()
    world.send(world.forget_record(NAME))
    (secret := tmp_path / "secret").write_text("correct horse")
    world.settings = World(forget_secret_file=secret).settings
    world.restart()
    world.send(world.forget_record("telegram:c"), page("1", f"{NAME} a b c"))
    assert world.clusters == sets("a b")
