"""The rules of docs/clusters.md over all the evidence at once: slow, plain and independent."""

from collections import defaultdict
from itertools import combinations, permutations

from threatweave.domain.clusters import AnalystLink, PageEvidence
from threatweave.domain.entities import WALLET_TYPES

MANY = (*WALLET_TYPES, "onion")


def components(nodes, edges):
    parts = [frozenset([node]) for node in nodes]
    for edge in edges:
        touched = [part for part in parts if part & set(edge)]
        if touched:
            parts = [part for part in parts if part not in touched] + [frozenset().union(*touched)]
    return parts


def current(records):
    by_age = sorted(records, key=lambda record: record.observed_at)
    return {record.subject: record for record in by_age}.values()


def hubs_of(member_sets, threshold):
    hubs = {}
    for name in set().union(*member_sets):
        own = [members for members in member_sets if name in members]
        partners = set().union(*own)
        usual = {p for p in partners if sum(p in members for members in own) > len(own) / 2}
        circles = components(partners - usual, [members - usual for members in own])
        kinds = [kind for circle in circles for kind in {p.split(":")[0] for p in circle}]
        alike = max((kinds.count(kind) for kind in kinds if kind not in MANY), default=0)
        if alike >= threshold or len(circles) >= 3 * threshold:
            hubs[name] = usual
    return hubs


def reference_clusters(records, options, forgotten=frozenset()):
    """Cannot-links are left out: this gives the clusters that they cut."""
    records = current(records)
    said = [
        group
        for record in records
        if isinstance(record, PageEvidence)
        for group in record.groups
        if group.score >= options.min_score
    ]
    alone = [group.members[0] for group in said if len(group.members) == 1]
    groups = [
        (frozenset(group.members) - forgotten, group.wording, group.score)
        for group in said
        if len(set(group.members) - forgotten) > 1
    ]
    must = [
        record.pair
        for record in records
        if isinstance(record, AnalystLink) and record.pair and record.relation == "must_link"
        if not forgotten.intersection(record.pair)
    ]
    everyone = set().union(*(members for members, *_ in groups), *must)
    hubs = hubs_of({members for members, *_ in groups}, options.hub_partners)
    groups = [(members - hubs.keys(), *rest) for members, *rest in groups]

    def spanning(one, other):
        return [group for group in groups if group[0] & one and group[0] & other]

    def corroborated(one, other):
        return len({wording for _, wording, _ in spanning(one, other)}) >= options.corroboration

    strong = [(a, b) for a, b in combinations(everyone, 2) if corroborated({a}, {b})]
    cores = [part for part in components(everyone, strong) if len(part) > 1]
    loose = everyone.difference(*cores)
    attached = []
    for fringe in components(loose, [members & loose for members, *_ in groups]):
        offers = defaultdict(list)
        for core in cores:
            if found := spanning(fringe, core):
                members, wordings, scores = zip(*found, strict=True)
                offers[len(set(wordings)), len(core & set().union(*members)), max(scores)] += [core]
        best = offers[max(offers)] if offers else []
        has_own_page = any(len(members) > 1 and members <= fringe for members, *_ in groups)
        newcomers = [name for name in fringe if not name.startswith("onion:")]
        hangs_by_a_thread = len(newcomers) > 2 and best and max(offers)[:2] == (1, 1)
        joins = len(best) == 1 and not has_own_page and not hangs_by_a_thread
        attached.append(fringe | best[0] if joins else fringe)
    blocks = components(everyone, cores + attached)
    joins = [one | other for one, other in combinations(blocks, 2) if corroborated(one, other)]
    fellows = [(a, b) for a, b in combinations(hubs, 2) if a in hubs[b] and b in hubs[a]]
    clusters = {
        part
        for whole in components(everyone, blocks + joins + must + fellows)
        for part in parted(whole, groups, set().union(*cores), must + fellows)
        if len(part) > 1
    }
    singles = set(alone).difference(hubs, forgotten, *clusters)
    return clusters | {frozenset([name]) for name in singles if alone.count(name) > 1}


def parted(whole, groups, established, stated):
    """The rule against impostors."""

    def is_borrowed(name, members):
        own = [(group - {name}, words) for group, words, _ in groups if name in group]
        sides = components(set().union(*(rest for rest, _ in own)), [rest for rest, _ in own])
        pages = {side: len({words for rest, words in own if rest & side}) for side in sides}
        is_account = name in established and name.split(":")[0] not in MANY
        return is_account and any(s & members and n < max(pages.values()) for s, n in pages.items())

    inside = [(group & whole, group) for group, *_ in groups]
    kept = [{name for name in own if not is_borrowed(name, group)} for own, group in inside]
    parts = components(whole, kept + stated)
    both_sides = [
        one | other
        for one, other in permutations(parts, 2)
        if len({n for own, g in inside if own & other for n in own & one if is_borrowed(n, g)}) > 1
    ]
    return components(whole, parts + both_sides)
