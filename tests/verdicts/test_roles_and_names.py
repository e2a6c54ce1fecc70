"""Roles, `indicates` and asides, by rule."""

import pytest

from threatweave.lexicons import lexicon
from threatweave.stages.verdicts.phrases import words_of

MD5 = "f8b29af4ddccbf6e4b3314e417871c31"


def entities_of(enricher, content, **fields):
    events = enricher.enrich({"content": content, **fields}).entities
    return {event.entity.value: event.entity for event in events}


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("The trojan beacons to qx7[.]top.", ["c2"]),
        ("IOCs\nDownload servers:\nqx7[.]top\n", ["distribution"]),
        ("| Value | Use |\n|---|---|\n| qx7[.]top | Phishing page |\n", ["phishing"]),
        ("| C2 | Mining pool |\n|---|---|\n| qx8[.]top | qx7[.]top |\n", ["mining"]),
        ("IOC\n攻击源：qx7[.]top\n", ["attack_source"]),
        ("窃取的数据被上传到qx7[.]top。", ["exfiltration"]),
        ("The payload is downloaded from hxxp://qx7[.]top/a.exe", ["distribution"]),
        ("IOCs\nqx7[.]top\n", []),
        (
            "样本把各项信息拼接起来，以“|||”作为结尾，再加密并编码。回传地址如下：\nqx7[.]top\n",
            ["exfiltration"],
        ),
    ],
)
def test_roles(rules_only, text, roles):
    assert entities_of(rules_only, text)["qx7.top"].roles == roles


def test_a_hash_and_a_cleared_value_have_no_role(rules_only):
    found = entities_of(rules_only, f"IOCs\nEmotet C2:\n{MD5}\nqx7[.]top (do not block)\n")
    assert found[MD5].verdict == "malicious"
    assert found[MD5].roles == found["qx7.top"].roles == found["qx7.top"].indicates == []


def test_a_value_belongs_to_the_name_over_its_list(rules_only):
    found = entities_of(rules_only, "IOCs\nEmotet:\nqx7[.]top\nQakBot:\nqx8[.]top\n")
    assert [name.value for name in found["qx7.top"].indicates] == ["Emotet"]
    assert [name.value for name in found["qx8.top"].indicates] == ["QakBot"]


@pytest.mark.parametrize(
    ("title", "names"), [("Emotet is back", ["Emotet"]), ("Emotet and QakBot are back", [])]
)
def test_a_bare_list_belongs_to_a_sole_subject(rules_only, title, names):
    text = "Emotet sends spam. So does QakBot.\n\n## IOCs\nqx7[.]top\n"
    found = entities_of(rules_only, text, title=title)
    assert [name.value for name in found["qx7.top"].indicates] == names


@pytest.mark.parametrize("enricher", ["rules_only", "in_process"])
def test_an_aside_accuses_nothing(request, enricher):
    page = (
        "<html><body><article><h1>A trojan</h1><p>Its C2 is qx7[.]top.</p></article>"
        "<aside><h2>Related articles</h2><p>The phishing site qx8[.]top</p></aside></body></html>"
    )
    found = entities_of(request.getfixturevalue(enricher), page, content_type="text/html")
    assert found["qx7.top"].verdict == "malicious"
    assert found["qx8.top"].verdict_reason == "it stands outside the article"


@pytest.mark.parametrize("subject", ["verdicts", "roles"])
def test_a_phrase_stands_in_one_list(subject):
    homes = {}
    for name, entries in lexicon(subject).items():
        for entry in entries:
            assert homes.setdefault((words_of(entry), entry.endswith("*")), name) == name, entry


@pytest.mark.parametrize("enricher", ["rules_only", "in_process"])
def test_each_entry_of_a_bulletin_has_its_own_family(request, enricher):
    entries = {"qx7.top": ("一", "Emotet"), "qx8.top": ("二", "QakBot")}
    text = "".join(
        f"**（{number}）恶意地址：**{host}\n\n**威胁类型：**后门\n\n**病毒家族：**{family}\n\n"
        f"**描述：**该地址关联多个样本，部分样本的MD5值为{MD5}。样本可以记录键盘并窃取文件。\n\n"
        for host, (number, family) in entries.items()
    )
    found = entities_of(request.getfixturevalue(enricher), text, content_type="text/markdown")
    for host, (_, family) in entries.items():
        assert [name.value for name in found[host].indicates] == [family]


def test_the_number_of_a_heading_is_no_indicator(rules_only):
    found = entities_of(rules_only, "恶意程序会连接远程服务器：\n##### 7.2.2.1 库文件劫持\n")
    assert [each for each in found.values() if each.verdict == "malicious"] == []
