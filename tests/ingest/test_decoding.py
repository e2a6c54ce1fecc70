import base64
import json

import pytest

from threatweave.ingest.decoding import decode_text
from threatweave.ingest.messages import read_message

DECLARED = [
    ("Вирус", "koi8-r", "KOI8-R"),
    ("Łódź", "cp1250", "windows-1250"),
    ("ウイルス", "euc_jp", "EUC-JP"),
    ("木马", "gbk", "gb2312"),
    ("朱镕基", "gbk", "gb2312"),
    ("It’s", "cp1252", "iso-8859-1"),
    ("木马", "utf-8", "gb2312"),
]


@pytest.mark.parametrize(("words", "encoding", "label"), DECLARED)
def test_a_declared_charset_is_used_unless_the_bytes_are_utf8(words, encoding, label):
    for start in (f'<meta charset="{label}">', f"<?xml version='1.0' encoding='{label}'?>"):
        assert decode_text(f"{start}<p>{words}".encode(encoding)) == f"{start}<p>{words}"
    for content_type in ("text/plain", "application/x-unknown"):
        crawled = {
            "body": base64.b64encode(f"{words} a.example".encode(encoding)).decode(),
            "response_url": "https://a.example/",
            "response_headers": {"Content-Type": [f"{content_type}; charset={label}"]},
        }
        assert (
            read_message(json.dumps(crawled).encode(), kind="page").content == f"{words} a.example"
        )


@pytest.mark.parametrize("stray", [b"\xff", b"\x92", b"\xe9"])
@pytest.mark.parametrize(
    "sentence",
    [
        "The “Glimmer” loader’s operators – a small group – connect to evil.example at night. ",
        "Вредоносная программа подключается к серверу evil.example каждую ночь. ",
        "海莲花组织使用了木马，连接 evil.example。",
    ],
)
def test_a_stray_byte_in_utf8_spoils_only_itself(sentence, stray):
    half = sentence * 5
    assert decode_text(half.encode() + stray + half.encode()) == f"{half}\ufffd{half}"


@pytest.mark.parametrize("charset", ["utf-7", "hz-gb-2312", "iso-2022-jp"])
def test_a_declared_charset_that_is_written_in_ascii_is_used(charset):
    assert decode_text("日本 a.example".encode(charset), charset) == "日本 a.example"
