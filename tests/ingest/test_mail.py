import base64
import gzip
import json
from datetime import UTC, datetime
from email.message import EmailMessage

import pytest

from tests.ingest.office_files import bomb, excel_file, word_file, zipped
from tests.ingest.pdfs import pdf
from threatweave.domain.errors import BadInputError
from threatweave.ingest.files import read_inputs
from threatweave.ingest.messages import read_message
from threatweave.ingest.text import open_doc

BODY = "Please block this today, because the backdoor connects to velmorixupdate[.]com/?id=41"
HEAD = "From: a@tervanisec.com\nSubject: New loader\n"


def mail(body=BODY, subject="New loader", **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@tervanisec.com", subject
    message.set_content(body, **options)
    return message


def attach(message, name, data):
    message.add_attachment(data, maintype="application", subtype="octet-stream", filename=name)
    return message


def opened(value, **fields):
    value = (
        json.dumps({"content": value, **fields}).encode()
        if isinstance(value, str)
        else bytes(value)
    )
    return open_doc(read_message(value, kind="report"))


@pytest.mark.parametrize("encoding", ["quoted-printable", "base64", "8bit"])
@pytest.mark.parametrize(
    ("words", "charset"),
    [("木马回连", "utf-8"), ("木马回连", "gb2312"), ("Вирус", "koi8-r"), ("Łódź", "iso-8859-2")],
)
def test_transfer_encodings_and_charsets(tmp_path, words, charset, encoding):
    data = bytes(mail(f"{words} {BODY}", words, charset=charset, cte=encoding))
    (tmp_path / "a.eml").write_bytes(data.replace(b"\n", b"\r\n"))
    [(_, document)] = read_inputs(str(tmp_path / "a.eml"))
    docs = [
        open_doc(document),
        opened(data),
        opened(data.decode(charset), content_type="text/plain"),
    ]
    assert {doc.text for doc in docs} == {
        f"From: a@tervanisec.com\nSubject: {words}\n\n{words} {BODY}"
    }
    assert {doc.reference.title for doc in docs} == {words}


def encoded(text):
    return base64.encodebytes(text.encode()).decode()


@pytest.mark.parametrize(
    ("rest", "text"),
    [
        (
            f"content-transfer-encoding: BASE64 \n\n{encoded(BODY)}-- \nSent to the list",
            f"{BODY}\n-- \nSent to the list",
        ),
        (f"Content-Transfer-Encoding: base64\n\n{encoded('a.example').rstrip()}", "a.example"),
        (f"Content-Transfer-Encoding: base64\n\n{encoded('a.exa')}{encoded('mple')}", "a.example"),
        ("Content-Transfer-Encoding: quoted-printable\n\na.exa= \nmple=3D", "a.example="),
        ("Content-Type: text/plain; format=flowed; delsp=yes\n\na.exa \nmple", "a.example"),
        ("Content-Type: text/plain; charset=nonsense\n\na.example", "a.example"),
        (
            "Content-Type: multipart/mixed; boundary=b\n\nIt was cut: a.example",
            "It was cut: a.example",
        ),
        (
            "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nOne\n--b--\nMy notes",
            "One\nMy notes",
        ),
        (
            'Content-Type: text/html\n\n<a href="https://a.example/">Pay</a>',
            "Pay <https://a.example/>",
        ),
    ],
    ids=[
        "footer",
        "unpadded",
        "padded twice",
        "space",
        "flowed",
        "charset",
        "cut",
        "notes",
        "html",
    ],
)
def test_mail_as_it_really_comes(rest, text):
    assert opened(HEAD + rest, content_type="message/rfc822").text == f"{HEAD}\n{text}"


def test_old_mac_line_ends():
    source = bytes(mail(cte="quoted-printable")).decode().replace("\n", "\r")
    assert opened(source, content_type="eml").text == f"{HEAD}\n{BODY}"


def test_text_that_needs_no_decoding_keeps_its_offsets():
    for content in (f"{HEAD}\r\n{BODY}", f"It had:\n\nContent-Transfer-Encoding: base64\n\n{BODY}"):
        assert opened(content, content_type="text/plain").text == content


def test_the_headers_give_the_date_and_marking_and_are_no_part_of_the_article():
    message = mail()
    message["Date"], message["X-TLP"] = "Sat, 14 Mar 2026 10:00:00 +0800", "RED"
    message["Received"], message["Message-ID"] = "from [45.83.171.12]", "<1@tervanisec.com>"
    doc = opened(bytes(message).decode(), content_type="eml")
    assert (doc.tlp, doc.reference.published_at) == ("red", datetime(2026, 3, 14, 2, tzinfo=UTC))
    assert [doc.text[aside.start : aside.end].split(":")[0] for aside in doc.asides] == [
        "From",
        "Date",
        "Received",
    ]
    assert opened(mail(subject="[TLP:RED] 木马")).tlp == "red"


@pytest.mark.parametrize(("plain", "rest"), [("Block a.example", ""), ("b.example", "\nb.example")])
def test_alternatives_are_read_once_and_lose_nothing(plain, rest):
    message = mail(plain)
    message.add_alternative("<p>Block <b>a.example</b>", subtype="html")
    assert opened(message).text == f"{HEAD}\nBlock a.example{rest}"


def test_attachments_follow_the_body_and_one_that_cannot_be_read_is_named():
    message = mail("See these.")
    for name, data in {
        "a.pdf": pdf(["TLP:RED", "pdf.example"]),
        "报告.docx": word_file(["word.example"]),
        "a.xlsx": excel_file([("excel.example", "C2")]),
        "a.csv.gz": gzip.compress(b"csv.example;C2"),
        "a.zip": zipped({"inner.txt": "zip.example"}),
        "a.exe": bytes(range(256)),
    }.items():
        attach(message, name, data)
    message.add_attachment(mail("mail.example", cte="base64"))
    doc = opened(message)
    assert doc.text.split("\n\n")[1:] == [
        "See these.",
        "Attachment: a.pdf\nTLP:RED\npdf.example",
        "Attachment: 报告.docx\nword.example",
        "Attachment: a.xlsx\nIndicators\nexcel.example\tC2",
        "Attachment: a.csv.gz\ncsv.example\tC2",
        "Attachment: a.zip",
        "Attachment: inner.txt\nzip.example",
        "Attachment: a.exe\nNot read: the content is binary, and in no format that is read",
        HEAD.strip(),
        "mail.example",
    ]
    assert doc.tlp == "red"


def test_a_mailbox_is_a_document_for_each_mail(tmp_path):
    start = b"From a@tervanisec.com Sat Mar 14 10:00:00 2026\n"
    (tmp_path / "a.mbox").write_bytes(
        b"".join(start + bytes(mail(text, cte="base64")) for text in "ab")
    )
    texts = [open_doc(document).text for _, document in read_inputs(str(tmp_path / "a.mbox"))]
    assert texts == [f"{HEAD}\na", f"{HEAD}\nb"]


def nested_zip(depth):
    return zipped({"a.zip": nested_zip(depth - 1) if depth else b"a"})


def small_bombs():
    message, data = mail(), bomb("word/document.xml", 30)
    return attach(attach(attach(message, "a.docx", data), "b.docx", data), "c.docx", data)


PAST_A_LIMIT = {
    "decompressed content": small_bombs,
    "1,000 parts": lambda: (
        HEAD + "Content-Type: multipart/mixed; boundary=b\n\n" + "--b\n\na\n" * 10**5
    ),
    "nesting": lambda: "Content-Type: message/rfc822\n\n" * 10**4,
    "20 levels": lambda: attach(mail(), "a.zip", nested_zip(30)),
}


@pytest.mark.parametrize("words", PAST_A_LIMIT)
def test_a_limit_holds_for_the_whole_mail(words):
    with pytest.raises(BadInputError, match=words) as refusal:
        opened(PAST_A_LIMIT[words]())
    assert refusal.value.reason == "too_large"
