import pytest

from threatweave.domain.documents import Span
from threatweave.domain.entities import Finding
from threatweave.text.placeholders import (
    PLACEHOLDER_WORDS,
    hide_values,
    span_finisher,
    without_markup,
)
from threatweave.text.sentences import split_sentences
from threatweave.text.words import whole_words

PLACEHOLDERS = {word: character for character, word in PLACEHOLDER_WORDS.items()}


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("It ran. Then it hid.", ["It ran.", "Then it hid."]),
        ("Acme Inc. Systems in the U.S. Navy fell.", ["Acme Inc. Systems in the U.S. Navy fell."]),
        ("样本已运行。随后外联！结束", ["样本已运行。", "随后外联！", "结束"]),
        ("Heading\r\n\r\n  Body text  \r\n", ["Heading", "Body text"]),
        ("The loader then\nwrites a file.", ["The loader then\nwrites a file."]),
        ("The loader then\r\nwrites a file.", ["The loader then\r\nwrites a file."]),
        ("first item\nSecond item", ["first item", "Second item"]),
        ("-----\n| |\n", []),
    ],
)
def test_sentences(text, sentences):
    assert [text[span.start : span.end] for span in split_sentences(text)] == sentences


def test_a_hidden_value_keeps_every_offset():
    text = "Get http://a.example/x now"
    findings = [Finding("url", "", 4, 22), Finding("domain", "", 11, 20)]
    assert hide_values(text, findings) == f"Get {PLACEHOLDERS['URL']:<18} now"


def test_a_profile_url_reads_as_its_account():
    findings = [Finding("url", "", 0, 10), Finding("telegram", "", 5, 10)]
    assert hide_values("t.me/abcde", findings).strip() == PLACEHOLDERS["account"]


def test_base64_is_hidden_and_file_names_are_not():
    text = "run.exe " + "QUJD" * 50
    hidden = hide_values(text, [Finding("file_name", "run.exe", 0, 7)])
    assert hidden.rstrip() == f"run.exe {PLACEHOLDERS['data']}"


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ('See [Emotet](/blog/emotet "A title") now', "See [Emotet now"),
        (f"Home <{PLACEHOLDERS['URL']}     >", "Home"),
        ("## **APT28** in C# and #1", "APT28 in C# and #1"),
        ("| a | | |\n|---|", "| a | |"),
        ("a <b> f(x) *.exe", "a <b> f(x) *.exe"),
    ],
)
def test_markup_is_blanked_in_place(text, read):
    assert " ".join(without_markup(text).split()) == read
    assert len(without_markup(text)) == len(text)


def test_a_name_takes_whole_latin_words_but_no_chinese_neighbours():
    text = "使用PlugX木马"
    assert whole_words(text, 3, 5) == (2, 7)


def test_a_sentence_ends_with_the_longest_value_that_its_placeholder_hides():
    url, host = Finding("url", "a.example/b", 4, 15), Finding("domain", "a.example", 4, 13)
    finish = span_finisher([url, host])
    assert (finish(Span(0, 5)), finish(Span(0, 3))) == (Span(0, 15), Span(0, 3))
