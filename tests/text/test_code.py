import pytest

from tests.text.scripts import script
from threatweave.lexicons import lexicon
from threatweave.text.code import long_code
from threatweave.text.placeholders import without
from threatweave.text.sentences import SentenceRules

SENTENCES = SentenceRules(lexicon("sentences"))
LONG = 50_000
CODE = {
    "minified": script(LONG),
    "a statement a line": script(LONG, "\n    "),
    "style sheet": "".join(f".c{n}{{margin:0 {n}px;color:#fff}}" for n in range(2000)),
    "packed array": "var _0x=[" + ",".join(f"'\\x{n:02x}k'" for n in range(6000)) + "];",
}
NOT_LONG_CODE = {
    "inline commands": "They ran `procdump -ma lsass.exe` and `set A={b}`, then left. " * 500,
    "short samples": f"The loader starts Mimikatz like this, and waits.\n{script(400)}\n"
    + "It then sleeps for a day, and reads its settings from the registry again. " * 100,
    "one sample": script(3000),
    "commands": "".join(f"net stop svc{n} /y\nwmic process {n} delete\n" for n in range(500)),
    "table": "| Phishing (T1566) | Emotet [S0367]; TrickBot | 2024-01-05 |\n" * 500,
    "CSV": "2024-01-05T10:00:00Z,Glimmerfox,loader,dropped_by_macro,high,confirmed\n" * 500,
    "Chinese": "海莲花组织使用钓鱼邮件投递木马，随后横向移动并窃取文件。" * 500,
    "Chinese with commands": "攻击者执行了 set a=b 并下载了 {name} 工具。\n" * 500,
}


def read_of(text):
    return " ".join(without(text, long_code(text, SENTENCES)).split())


@pytest.mark.parametrize("name", CODE)
def test_long_code_is_left_out(name):
    assert len(read_of(CODE[name])) < 1200


@pytest.mark.parametrize("name", NOT_LONG_CODE)
def test_prose_commands_and_short_samples_stay(name):
    assert long_code(NOT_LONG_CODE[name], SENTENCES) == []


@pytest.mark.parametrize("shift", range(0, 256, 37))
@pytest.mark.parametrize("prose", ["Next it runs Mimikatz with debug=1.", "随后运行Mimikatz。"])
def test_prose_before_between_and_after_listings_stays(prose, shift):
    code = script(9000)
    text = f"{' ' * shift}{prose} {code}\n{prose}\n{code} {prose}"
    assert read_of(text).count(prose) == 3


def test_the_models_read_the_report_and_not_its_script(in_process):
    text = f"{script(LONG)}\nThe attackers then targeted banks in Portugal.\n{script(LONG)} "
    doc = in_process.prepare(text + "fetch('https://c2.example.net/a')")

    (result,) = in_process.complete([doc])

    assert sum(len(window.ids) for window in doc.body.windows) < 300
    found = {event.entity.value: event.entity for event in result.entities}
    assert found["Portugal"].mentions[0].start == text.index("Portugal")
    assert "https://c2.example.net/a" in found
