import pytest

from threatweave.ingest.messages import document_from_fields
from threatweave.ingest.text import parse

URL = "https://velmorix.top/a?b=1,2;3"
TABLE = f"type\tvalue\tnote\nurl\t{URL}\t海莲花组织使用的木马 loader\ndomain\t\tC2"


def text_of(content):
    return parse(
        document_from_fields({"content": content, "content_type": "text/csv"}, kind="report")
    ).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", ", "])
def test_however_it_is_saved_the_rows_are_the_same(delimiter, line_end, encoding):
    rows = [
        ("type", "value", "note"),
        (),
        ("url", f'"{URL}"', f'"海莲花组织使用的木马{line_end}loader"'),
        ("domain", "", "C2", ""),
    ]
    assert text_of(line_end.join(map(delimiter.join, rows)).encode(encoding)) == TABLE


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("sep=;\na,b;c\n", "a,b\tc"),
        (
            "Our list, March\n\nhost;port\na.example;1,5\n",
            "Our list, March\nhost\tport\na.example\t1,5",
        ),
        (f"url\nhttps://qorvath.net/\n{URL}\n", f"url\nhttps://qorvath.net/\n{URL}"),
        ('# A feed\n# of two\n"a.example","say ""hi"""', '# A feed\n# of two\na.example\tsay "hi"'),
        ('id,phone\n1,="013800138000"', "id\tphone\n1\t013800138000"),
        ('a,b\nc,"never closed\nd.example,e', "a\tb\nc\tnever closed\nd.example\te"),
        ("a," + "b" * 200_000, "a\t" + "b" * 200_000),
        ("", ""),
    ],
    ids=["stated", "title", "one column", "comments", "forced text", "open quote", "long", "empty"],
)
def test_shapes(content, text):
    assert text_of(content) == text
