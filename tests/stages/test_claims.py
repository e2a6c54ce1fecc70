import pytest

from tests.stages.test_pairs import PATTERNS, page
from threatweave.stages.owners.pairs import PagePairs

A, B, C = "a@example.org", "b@example.org", "c@example.org"


def claims(content):
    content_type = "text/html" if content[0] == "<" else "text/plain"
    return PagePairs(*page(content, content_type), PATTERNS).claims


@pytest.mark.parametrize(
    ("text", "parties"),
    [
        (f"My address is {A}. The scammer used {B}, and he also has {C}.", "WRITER CHEAT CHEAT"),
        (f"He wrote to me from {A}, so write to me at {B}.", "OUTSIDER WRITER"),
        (f"{A} is not me. {B} is mine.", "CHEAT WRITER"),
        (f"My friend's mail is {A}. Is your mail {B}?", "OUTSIDER READER"),
        (f"We found that the attackers use {A}. Press: {B}", "ATTACKER PUBLISHER"),
        (f"Scammer\nMail: {A}\nBackup: {B}\n\n{C}", "CHEAT CHEAT UNSAID"),
        (f"骗子的邮箱是 {A}，我的是 {B}，他还用过 {C}。", "CHEAT WRITER CHEAT"),
        (f"他让我发到 {A}，有事联系我 {B}", "OUTSIDER WRITER"),
        (f"Мошенник писал с {A}, мой адрес {B}", "CHEAT WRITER"),
        (f"The theme is {A} and there is {B}", "UNSAID UNSAID"),
    ],
)
def test_the_words_tell_the_party(text, parties):
    assert [claim.party.name for claim in claims(text)] == parties.split()


@pytest.mark.parametrize(
    "thread",
    [
        f'<div class="c"><b>Ann</b><p>{A}</p></div><div class="c"><b>Bob</b><p>{B}</p>'
        f'<div class="c"><b>Ann</b><p>{C}</p></div></div>',
        f"Ann 10:02\nNote: {A}\n\nBob 10:05\n{B}\n\nAnn 10:09\nPS: {C}",
        f"Ann\nDecember 3, 10:02\n{A}\n\nBob\nDecember 3, 10:05\n{B}\n\nAnn\nDecember 4, 9:00\n{C}",
        f"Ann: {A}\nBob: {B}\nAnn: {C}",
    ],
)
def test_a_returning_author_is_one_owner(thread):
    assert [claim.owner for claim in claims(thread)] == ["ann", "bob", "ann"]


def test_a_name_gives_an_identifier_to_another_speaker():
    chat = f"Ann: try Bob on {A}\nBob: or {B}\nAnn: and {C}"
    assert [claim.owner for claim in claims(chat)] == ["bob", "bob", "ann"]


def test_a_quote_is_not_its_posters():
    quoted, own = claims(f"> write to {A}\nI did, from {B}")
    assert (quoted.is_quoted, own.is_quoted) == (True, False)
    assert quoted.owner != own.owner
