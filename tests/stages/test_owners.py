"""What holds whatever the model says: the columns it gets, and the pairs it never sees."""

import hashlib

import numpy as np
import pytest
from msgspec.structs import replace

from threatweave import Enricher
from threatweave.domain.documents import Span
from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.models import Models
from threatweave.stages.owners.pairs import NEIGHBOURS
from threatweave.stages.owners.stage import OwnerStage
from threatweave.text.placeholders import hide_values

WALLET = "1A1zP1eP5QGefi2DMPTfTL5SLmv7DivfNa"
THREAD = """<h1>Swap</h1>
<div class="post"><b>Ann</b> 10:02<p>My mail is ann@example.org, or t.me/ann_trades.</p></div>
<div class="post"><b>Bob</b> 10:07<blockquote>ann@example.org</blockquote>
<p>My friend wants one; he is on +1 202 555 0143.</p><div class="sig">bob@example.net</div></div>
<table><tr><td>Cat<td>cat@example.com<tr><td>Dan<td>dan@example.com</table>
<footer>Admin: t.me/swap_admin</footer>"""
CHAT = "mira: 我的邮箱 mira@example.org\ntom: hi\n\n"
CHAT += "> old@example.org\nmira: t.me/mira_77 | a@example.net"


class Agreeing:
    """A runtime that takes every pair for one owner's."""

    def __init__(self):
        self.structures = []

    def run(self, model, requests):
        for request in requests:
            if model == "conre":
                self.structures.append(request["structure"])
                yield {"same_owner": np.full((len(request["first"]), 1), 30.0)}
            else:
                yield {"vector": np.zeros((len(request["focus"]), 4), np.float32)}


@pytest.fixture(scope="module")
def linked():
    rules, bundle = Enricher(rules_only=True), Bundle(SHIPPED_REPOSITORY)

    def linked(content, kind="report", columns=bundle.manifest.pair_columns, url=None, asides=()):
        content_type = "text/html" if content[0] == "<" else "text/plain"
        fields = {"content": content, "content_type": content_type, "url": url}
        doc = rules.prepare(fields, kind=kind)
        doc.parsed = replace(doc.parsed, asides=asides or doc.parsed.asides)
        rules.complete([doc])
        doc.hidden_text = hide_values(doc.text, doc.findings)
        runtime, bundle.manifest.pair_columns = Agreeing(), columns
        OwnerStage(Models(bundle, runtime))([doc])
        return [{m.value for m in group.members} for group in doc.identities], runtime.structures

    return linked


@pytest.mark.parametrize(
    ("content", "digest"), [(THREAD, "54290086ac8e"), (CHAT, "a7b0455a6028")], ids=["html", "text"]
)
def test_a_bundle_of_format_1_gets_the_columns_that_it_was_trained_on(linked, content, digest):
    """The digests are of what the release with format 1 computed."""
    (old,), (new,) = (linked(content, "page", columns)[1] for columns in (136, 172))
    assert hashlib.sha256((100 * old).round().astype("<i4").tobytes()).hexdigest()[:12] == digest
    assert old.shape[1] == 136 < new.shape[1]
    assert (new[:, :136] == old).all()


REPORTS = {
    "byline": f"By Ann Lee (ann@vendor.example.com)\n\nThe attackers write from bad@example.org "
    f"and collect at {WALLET}.",
    "closing": f"The threat actor uses bad@example.org and {WALLET}. Contact us at "
    "ann@vendor.example.com or +1 202 555 0143.",
    "indicators": f"A new locker.\n\nIndicators of compromise\nbad@example.org\n{WALLET}\n\n"
    "About the author\nAnn studies lockers. Reach her at ann@vendor.example.com.",
    "spelled out": f"The ransomware's operators use bad[at]example[.]org and {WALLET}.\n"
    "Author: ann [at] vendor.example [dot] com",
    "quoted note": f"The ransom note reads:\n> Contact us at bad@example.org\n> Pay {WALLET}\n\n"
    "Send samples to me at ann@vendor.example.com.",
    "footer": f"<article><p>The attacker used bad@example.org and {WALLET}.</p></article>"
    "<footer><a href='mailto:ann@vendor.example.com'>Sales</a> t.me/vendor_news</footer>",
    "we saw": f"We saw the attacker at work. We then found bad@example.org and {WALLET}. "
    "Our address is ann@vendor.example.com.",
    "no accusing word": f"Written by Ann, ann@vendor.example.com\nThe pop-up that visitors see "
    f"gives the address bad@example.org and the wallet {WALLET}.",
    "Chinese": f"作者：小林（ann@vendor.example.com）\n"
    f"攻击者使用 bad@example.org 投递木马，赎金地址为 {WALLET}。",
    "Chinese closing": f"该团伙的邮箱是 bad@example.org，钱包是 {WALLET}。如需帮助请联系我们："
    "ann@vendor.example.com，电话 +1 202 555 0143。",
    "Chinese indicators": f"勒索信要求付款。\n\nIOC\nbad@example.org\n{WALLET}\n\n关于我们\n"
    "邮箱：ann@vendor.example.com",
}


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_a_reports_publisher_is_never_grouped_with_the_attacker(linked, in_process, report):
    attacker = {"bad@example.org", WALLET}
    assert attacker in linked(report)[0]
    content_type = "text/html" if report[0] == "<" else "text/plain"
    result = in_process.enrich({"content": report, "content_type": content_type})
    assert "ann@vendor.example.com" in {event.entity.value for event in result.entities}
    for group in result.document.identities:
        values = {member.value for member in group.members}
        assert values <= attacker or values.isdisjoint(attacker)


@pytest.mark.parametrize("name", ["byline", "closing", "Chinese closing"])
def test_nor_in_a_report_that_was_crawled_as_a_page(linked, name):
    assert {"bad@example.org", WALLET} in linked(REPORTS[name], "page")[0]


@pytest.mark.parametrize("kind", ["page", "report"])
def test_a_ransom_note_has_no_sides(linked, kind):
    note = f"Your files are locked. Contact us at bad@example.org.\n\nPay to {WALLET}"
    assert linked(note, kind)[0] == [{"bad@example.org", WALLET}]


@pytest.mark.parametrize(
    "citation",
    [
        "Get the messenger from https://github.com/lantern-app/lantern/releases",
        "It fetches https://github[.]com/oakes77/stealer",
        "See https://twitter.com/oakes77/status/1913613189113155613.",
        "[The write-up](https://medium.com/@oakes77/a-locker-9ed56d483eb)",
        "Reply to heron-users@lists.example.net",
        "[Herons] Timeouts\nherons@example.net",
    ],
)
def test_a_cited_account_or_a_mailing_list_joins_nobody(linked, citation):
    page = f"{citation}\nWrite to bad@example.org or pay {WALLET}"
    assert linked(page, "page")[0] == [{"bad@example.org", WALLET}]


@pytest.mark.parametrize(
    ("link", "mailbox"),
    [
        ("https://github.com/oakes77/", "tom@example.org"),
        ("https://twitter.com/oakes77/media", "tom@example.org"),
        ("https://github.com/oakes77/viewer", "oakes@example.org"),
    ],
)
def test_a_profile_or_a_repository_of_the_same_name_may_join(linked, link, mailbox):
    assert linked(f"See {link} and {mailbox}", "page")[0] == [{"oakes77", mailbox}]


def test_a_repository_may_join_its_organisations_desk_but_not_its_staff(linked):
    page = "See https://github.com/heronlabs/core and write to {}@heronlabs.com"
    assert linked(page.format("security"), "page")[0] == [{"heronlabs", "security@heronlabs.com"}]
    assert linked(page.format("tom"), "page")[0] == []


def test_a_mailing_list_does_not_join_its_projects_repository(linked):
    page = "See https://github.com/herons/core and write to herons-devel@example.org"
    assert linked(page, "page")[0] == []


def test_a_reports_closing_accounts_are_its_publishers(linked):
    accounts = "https://github.com/heronlabs\nhttps://t.me/heronlabs_news\nhttps://x.com/heronlabs"
    report = f"The funds went to {WALLET} after a mail from bad@example.org.\n\n{accounts}"
    assert linked(report)[0] == [{WALLET, "bad@example.org"}, {"heronlabs", "heronlabs_news"}]


def test_so_is_an_account_named_after_its_site(linked):
    report = f"The funds went to {WALLET} after a mail from bad@example.org.\n\nx.com/heronlabs"
    assert len(linked(report)[0][0]) == 3
    assert linked(report, url="https://blog.heronlabs.test/a")[0] == [{WALLET, "bad@example.org"}]


def test_so_is_an_account_named_after_a_home_page_that_it_ends_with(linked):
    report = f"The funds went to {WALLET} after a mail from bad@example.org.\n\nx.com/heronlabs\n"
    assert len(linked(report + "https://www.heronlabs.com/a-post")[0][0]) == 3
    assert linked(report + "https://www.heronlabs.com/")[0] == [{WALLET, "bad@example.org"}]


def test_so_is_an_account_in_an_aside(linked):
    report = f"The funds went to {WALLET} after a mail from bad@example.org.\n\nx.com/heronlabs"
    aside = Span(report.index("x.com"), len(report))
    assert linked(report, asides=(aside,))[0] == [{WALLET, "bad@example.org"}]


def test_a_report_whose_only_pair_is_forbidden(in_process):
    report = "The attacker used bad@example.org. Contact us at ann@vendor.example.com."
    assert list(in_process.enrich(report).document.identities) == []


def test_2000_identifiers_cost_a_few_pairs_each(linked):
    rows = (f"user{n}@example.org" for n in range(2000))
    groups, structures = linked("\n".join(rows), "page")
    assert list(map(len, groups)) == [2000]
    assert sum(map(len, structures)) <= 2000 * (NEIGHBOURS + 2)
