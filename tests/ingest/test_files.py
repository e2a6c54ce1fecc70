import gzip
import io
import json
import os

import pytest

from tests.ingest.pdfs import pdf
from threatweave.domain.errors import BadInputError
from threatweave.ingest.files import read_inputs
from threatweave.ingest.limits import MAX_FILE_BYTES, MAX_MESSAGE_BYTES
from threatweave.ingest.profiles import InputProfile

SAVED = [
    *(("海莲花组织使用了 evil.example", name) for name in ("utf-8", "utf-8-sig", "utf-16", "gbk")),
    ("evil.example is the server", "utf-16-le"),
    ("駭客組織使用惡意網域 evil.example 進行攻擊", "big5"),
    ("Пишите в телеграм, домен evil.example", "cp1251"),
    ("The actor’s server – evil.example", "cp1252"),
]


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, data, **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
        return [result for _, result in read_inputs(str(path), **options)]

    return write_and_read


@pytest.mark.parametrize(("text", "encoding"), SAVED)
def test_encodings(read, text, encoding):
    assert read("a.txt", f"{text}\r\n".encode(encoding))[0].content == f"{text}\r\n"
    line = json.dumps({"content": text}, ensure_ascii=False) + "\r\n"
    assert [made.content for made in read("a.jsonl", (line * 2).encode(encoding))] == [text] * 2


def test_a_chinese_report_with_a_damaged_byte_loses_only_that_character(read):
    text = "海莲花组织使用了木马，连接 evil.example。入口是钓鱼邮件中的诱饵文档。\n" * 40
    [made] = read("a.txt", text.encode().replace("木".encode(), b"\xff", 1))
    assert made.content == text.replace("木", "\ufffd", 1)


@pytest.mark.parametrize(
    ("name", "data", "content_type"),
    [
        ("A.HTM", b"words", "text/html"),
        ("a.Md", b"<p>words</p>", "text/markdown"),
        ("a.html.GZ", gzip.compress(b"words"), "text/html"),
        ("saved", b"<!doctype html>words", "text/html"),
        ("a.txt", b"<p>words</p>", "text/plain"),
        ("a.txt", pdf(["words"]), "application/pdf"),
        ("a.json", b'{"indicators": []}', "text/plain"),
        ("empty.txt", b"", "text/plain"),
    ],
    ids=range(8),
)
def test_the_format_follows_the_name_and_the_content(read, name, data, content_type):
    assert [made.content_type for made in read(name, data)] == [content_type]


def test_an_id_is_stable_and_tells_nothing_of_the_folder(read):
    [first], [moved] = read("clients/a.txt", b"one"), read("other/a.txt", b"one")
    [namesake] = read("third/a.txt", b"two")
    assert first == moved
    assert first.id != namesake.id
    assert "clients" not in repr(first)
    assert first.source == "a.txt"


def test_a_json_file_with_a_message_keeps_its_marking(read):
    [made] = read("a.json", b'{\n "content": "x",\n "tlp": "red"\n}')
    assert (made.content, made.tlp) == ("x", "red")


def test_kind_and_profile_give_defaults(read):
    profile = InputProfile(tlp="red", fields={"content": "text"})
    for name, data in (("a.txt", b"x"), ("a.jsonl", b'{"text": "x"}')):
        [made] = read(name, data, kind="page", profile=profile)
        assert (made.content, made.kind, made.tlp) == ("x", "page", "red")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_bad_line_is_placed_and_spoils_no_other(tmp_path, pack):
    good = '{"content": "海莲花\u2028"}'.encode()
    lines = [good, b"", b"not json", b"\x80\x00\x01\xff", b"x" * (MAX_MESSAGE_BYTES + 9), good]
    path = tmp_path / "a.JSONL"
    path.write_bytes(pack(b"\n".join(lines)))
    results = list(read_inputs(str(path)))
    assert [place for place, _ in results] == [f"{path}:{number}" for number in (1, 3, 4, 5, 6)]
    assert [getattr(result, "reason", None) or result.content for _, result in results] == [
        *("海莲花\u2028", "malformed", "unsupported", "too_large", "海莲花\u2028")
    ]


def test_standard_input_is_read_as_it_arrives_and_left_open(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as producer:
        monkeypatch.setattr("sys.stdin", stdin)
        producer.write(b'{"content": "first"}\n')
        results = read_inputs("-")
        place, made = next(results)
        results.close()
        assert (place, made.content, stdin.closed) == ("stdin:1", "first", False)


def test_empty_standard_input_holds_no_document(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    assert list(read_inputs("-")) == []


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.docx", b"PK\x03\x04" + bytes(range(256)), "damaged"),
        ("a.bin", bytes(range(256)), "binary"),
        ("a.xlsx", b"Access denied", "not an Excel file"),
        ("a.pdf", b"<html>Access denied</html>", "not a PDF"),
        ("a.jsonl.gz", gzip.compress(b"{}" * 99)[:-12], "gzip"),
        ("a.json", b'[{"content": "x", "tlp": "red"}]', ".jsonl"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_yielded_as_an_error(read, name, data, words):
    [error] = read(name, data)
    assert isinstance(error, BadInputError)
    assert words in str(error)


def test_missing_huge_and_folder_paths(tmp_path):
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(MAX_FILE_BYTES + 1)
    for name, words in (("absent", "no such file"), ("huge", "limit"), ("", "directory")):
        [(_, error)] = read_inputs(str(tmp_path / name))
        assert words in str(error)
