"""Each rule of docs/clusters.md, on the smallest evidence that shows it."""

from itertools import permutations

import pytest

from tests.identity.world import World, link, names, page, sets


def established(group):
    return [page(f"{group}/{n}", group) for n in range(2)]


def clusters(*records, **options):
    world = World(**options)
    world.send(*records)
    return world.clusters


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (["a b", "b c"], "a b c"),
        (["a b c", "c d e"], "a b c d e"),
        (["a b", "c d", "b c"], "a b c d"),
        (["a b", "b c", "c d", "d e", "e f"], "a b c d e f"),
    ],
)
def test_pages_that_share_an_identifier_join(groups, expected):
    assert clusters(*(page(group, group) for group in groups)) == sets(expected)


def test_two_groups_of_one_page_stay_apart():
    assert clusters(page("thread", "a b", "c d")) == sets("a b", "c d")


def test_a_doubtful_group_is_no_evidence():
    assert clusters(page("1", "a b"), page("2", "b c", score=0.3)) == sets("a b")


def test_one_page_adds_new_identifiers_to_an_established_cluster():
    assert clusters(*established("a b"), page("new", "a b c d")) == sets("a b c d")


@pytest.mark.parametrize("member", ["bitcoin:w", "onion:portal"])
def test_a_wallet_or_a_portal_is_enough_for_two_new_ones(member):
    records = established(f"a {member}")
    assert clusters(*records, page("new", f"{member} c d")) == sets(f"a {member} c d")
    assert clusters(*records, page("new", f"{member} c d e")) == sets(f"a {member}", "c d e")


@pytest.mark.parametrize(("own", "left"), [("x", []), ("x bitcoin:y", ["x bitcoin:y"])])
def test_an_impostor_needs_evidence_from_the_victims_side(own, left):
    records = [*established("a b"), page("fake", f"a {own}")]
    assert clusters(*records) == sets("a b", *left)
    assert clusters(*records, page("victims", "b x")) == sets(f"a b {own}")


def test_an_impostor_with_two_pages_is_parted_from_a_victim_with_more():
    records = [*established("a b"), *established("a x y")]
    assert clusters(*records) == sets("a b x y")
    assert clusters(*records, page("third", "a b")) == sets("a b", "x y")


def test_the_victim_keeps_the_id_when_the_impostor_is_parted():
    world = World()
    world.send(page("1", "v w"), page("fake", "v a b"))
    [before] = world.by_id
    world.send(page("2", "v w"))
    assert (world.clusters, world.id_of("v")) == (sets("v w", "a b"), before)


def test_pages_with_one_identifier_are_evidence_of_it():
    world = World()
    assert world.send(page("1", "onion:p")) == []
    [alone] = world.send(page("2", "onion:p"))
    [grown] = world.send(page("3", "onion:p a"))
    assert (alone.member_count, alone.evidence_count) == (1, 2)
    assert (grown.cluster_id, grown.member_count, grown.evidence_count) == (alone.cluster_id, 2, 3)
    [removed] = world.send(page("2"), page("3"))
    assert removed.action == "removed"


def test_a_portal_beside_a_chat_address_for_each_victim_is_no_hub():
    assert len(clusters(*(page(str(n), f"onion:blog onion:{n}") for n in range(8)))) == 1


def test_one_page_adds_any_number_of_mirrors_to_a_portal():
    mirrors = page("new", "onion:p onion:1 onion:2 onion:3")
    assert len(clusters(*established("a onion:p"), mirrors)) == 1


def test_a_markets_onion_is_a_hub_and_gathers_no_pages():
    records = [*vendors("onion:market", 4), page("1", "onion:market"), page("2", "onion:market")]
    assert clusters(*records) == sets(*(f"v{n} email:v{n}" for n in range(4)))


def test_three_new_ones_need_a_second_member_or_a_second_page():
    records = [*established("a b"), page("new", "b c d e")]
    assert clusters(*records) == sets("a b", "c d e")
    assert clusters(*records, page("mirror", "b c d e", wording="new")) == sets("a b", "c d e")
    assert clusters(*records, page("another", "a e")) == sets("a b c d e")
    assert clusters(*established("a b"), page("new", "a b c d e")) == sets("a b c d e")


def test_one_page_does_not_join_established_clusters_in_any_order():
    records = [*established("a b"), *established("c d"), page("bridge", "b c")]
    for order in list(permutations(records))[::7]:
        world = World()
        for record in order:
            world.send(record)
        assert world.clusters == sets("a b", "c d")


@pytest.mark.parametrize("second", ["b c", "a d"])
def test_two_independent_pages_do(second):
    bridges = page("bridge", "b c"), page("another", second)
    assert clusters(*established("a b"), *established("c d"), *bridges) == sets("a b c d")


def test_a_cluster_with_a_page_of_its_own_needs_as_much():
    records = [*established("a b"), page("own", "c d"), page("bridge", "b c")]
    assert clusters(*records) == sets("a b", "c d")
    assert clusters(*records, page("another", "a d")) == sets("a b c d")


@pytest.mark.parametrize("copy", ["b c", "a c", "b c bitcoin:swapped"])
def test_mirrors_are_not_corroboration(copy):
    mirrors = [page(f"mirror-{n}", copy, wording="bridge") for n in range(9)]
    records = [*established("a b"), *established("c d"), page("bridge", "b c"), *mirrors]
    assert clusters(*records) == sets("a b", "c d")


def test_a_stranger_never_connects_two_established_clusters():
    both = [*established("a b"), *established("c d"), page("left", "a b x")]
    assert clusters(*both, page("right", "x c d", score=0.7)) == sets("a b x", "c d")
    assert clusters(*both, page("right", "x c d")) == sets("a b", "c d")


def vendors(shared, count):
    return [page(f"vendor-{n}", f"v{n} email:v{n} {shared}") for n in range(count)]


def test_an_escrow_wallet_lets_go_of_its_vendors_once_it_shows_as_a_hub():
    world = World()
    *first, last = vendors("bitcoin:escrow", 4)
    world.send(*first)
    assert len(world.clusters) == 1
    events = world.send(last)
    assert world.clusters == sets(*(f"v{n} email:v{n}" for n in range(4)))
    assert sorted(event.action for event in events) == ["created", "split", "split", "split"]


def test_a_hub_that_loses_its_partners_links_again():
    world = World()
    world.send(*vendors("bitcoin:escrow", 4))
    world.send(page("vendor-3"), page("vendor-2"))
    assert world.clusters == sets("v0 email:v0 v1 email:v1 bitcoin:escrow")


def test_hubs_do_not_vouch_for_each_other_but_stay_together():
    expected = sets("bitcoin:escrow email:help", *(f"v{n} email:v{n}" for n in range(5)))
    assert clusters(*vendors("bitcoin:escrow email:help", 5)) == expected


def test_corroboration_does_not_save_a_link_through_a_hub():
    records = [record for n in range(4) for record in established(f"v{n} email:v{n} bitcoin:e")]
    assert clusters(*records) == sets(*(f"v{n} email:v{n}" for n in range(4)))


def test_a_hub_is_still_one_beyond_its_sample():
    assert len(clusters(*vendors("bitcoin:escrow", 300))) == 300


def test_many_pages_make_no_hub():
    assert clusters(*(page(f"post-{n}", "a b") for n in range(300))) == sets("a b")


def test_one_account_of_each_kind_and_some_wallets_make_no_hub():
    others = ["email:x", "jabber:x", "tox:x", "qq:1", *(f"bitcoin:{n}" for n in range(6))]
    assert clusters(*(page(other, f"a {other}") for other in others)) == sets(
        " ".join(["a", *others])
    )


def test_a_support_address_beside_many_wallets_is_a_hub():
    assert clusters(*(page(str(n), f"email:help bitcoin:{n}") for n in range(12))) == set()


def test_a_must_link_joins_what_pages_could_not():
    records = [*established("a b"), *established("c d"), link("a d"), link("d unseen")]
    assert clusters(*records) == sets("a b c d unseen")


def test_a_must_link_to_a_hub_brings_only_the_hub():
    found = clusters(*vendors("bitcoin:escrow", 4), link("v0 bitcoin:escrow"))
    assert frozenset(names("v0 email:v0 bitcoin:escrow")) in found
    assert len(found) == 4


def test_a_cannot_link_parts_an_impostor_who_copies_two_identifiers_from_the_victim():
    impostor = page("fake", "victim email:victim bitcoin:fake email:fake")
    records = [
        *established("victim email:victim"),
        impostor,
        link("victim bitcoin:fake", "cannot_link"),
    ]
    assert clusters(*records) == sets("victim email:victim", "bitcoin:fake email:fake")


def test_a_cannot_link_cuts_the_weakest_link_between_the_two():
    chain = [page("1", "a b"), page("2", "b c", score=0.6), page("3", "c d")]
    assert clusters(*chain, link("a d", "cannot_link")) == sets("a b", "c d")


def test_a_cannot_link_outweighs_must_links():
    assert clusters(link("a b"), link("b c"), link("a c", "cannot_link")) == sets("a b")


def test_the_latest_word_on_a_pair_stands():
    world = World()
    world.send(page("1", "a b"), link("a b", "cannot_link"))
    assert world.clusters == set()
    world.send(link("b a", None))
    assert world.clusters == sets("a b")
