import pytest

from threatweave.domain.entities import Verdict
from threatweave.extract.rules import RuleExtractor
from threatweave.ingest.fields import document_from_fields
from threatweave.ingest.text import open_doc
from threatweave.stages.verdicts import VerdictStage

# Made-up names that are on no list; reserved ones would be benign by default.
HOST = "qx7-cdnsync.top"
DEFANGED = "qx7-cdnsync[.]top"
URL = f"https://{HOST}/a"
MD5 = "f8b29af4ddccbf6e4b3314e417871c31"
EMPTY_MD5 = "d41d8cd98f00b204e9800998ecf8427e"
PROSE = "The weather was mild and the meeting ran long. " * 40


@pytest.fixture(scope="module")
def judge():
    rules, judge = RuleExtractor(), VerdictStage()

    def verdicts(content, **fields):
        document = document_from_fields({"content": content, **fields}, kind="report")
        doc = open_doc(document)
        findings = doc.findings = rules.find(doc.text)
        judge([doc])
        decided = doc.verdicts
        assert set(decided) == {(finding.type, finding.value) for finding in findings}
        return {value: verdict for (_, value), verdict in decided.items()}

    return verdicts


@pytest.mark.parametrize(
    ("text", "value", "reason"),
    [
        (f"We saw {DEFANGED}.", HOST, "defanged"),
        ("It was c2.example[.]com.", "c2.example.com", "defanged"),
        ("It was 203.0.113[.]7.", "203.0.113.7", "defanged"),
        (f"Sent by pay[@]{DEFANGED}", f"pay@{HOST}", "defanged"),
        ("It was qx7sync.duckdns[.]org", "qx7sync.duckdns.org", "defanged"),
        (
            "It was qx7.oss-cn-hongkong.aliyuncs[.]com",
            "qx7.oss-cn-hongkong.aliyuncs.com",
            "defanged",
        ),
        (f"They copied legitimate software from {DEFANGED}", HOST, "defanged"),
        (f"A legitimate but compromised site, {DEFANGED}", HOST, "defanged"),
        (f"The C2 server is {HOST}.", HOST, "words"),
        (f"The backdoor connects to {HOST} daily.", HOST, "words"),
        (f"Traffic went to {HOST}, which is a phishing site.", HOST, "words"),
        (f"Its C2 servers are a.{HOST}, b.{HOST} and c.{HOST}.", f"c.{HOST}", "words"),
        (f"Phishing pages:\n- a.{HOST}\n- b.{HOST}\n", f"b.{HOST}", "words"),
        (f"样本回连{HOST}获取指令。", HOST, "words"),
        (f"Вредоносный домен: {HOST}", HOST, "words"),
        (f"The payload came from {URL}", HOST, "host of"),
        (f"The malware has the hash {MD5}.", MD5, "hash"),
        ("The botnet grew. We traced its IP 203.0.113.7.", "203.0.113.7", "address"),
        (f"IOCs\nDomain name {HOST}\n", HOST, "section"),
        (f"A new botnet.\n\nDomains\na.{HOST}\nb.{HOST}\n", f"b.{HOST}", "traces"),
        ("IOCs\nupdater7.exe\n", "updater7.exe", "section"),
    ],
)
def test_malicious(judge, text, value, reason):
    verdict = judge(text)[value]
    assert verdict.name == "malicious"
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("text", "value", "reason"),
    [
        ("The malware pings www.google[.]com.", "www.google.com", "list"),
        ("IOCs\n8.8.8[.]8\n", "8.8.8.8", "list"),
        ("The C2 is 192.168.1[.]5", "192.168.1.5", "rfc1918"),
        ("IOCs\n10.1.0.0/16\n", "10.1.0.0/16", "rfc1918"),
        ("The C2 is fe80::1234", "fe80::1234", "list"),
        (f"IOCs\n{EMPTY_MD5}\n", EMPTY_MD5, "empty-hashes"),
        ("They use duckdns[.]org.", "duckdns.org", "list"),
        ("It asks hxxp://ip-api[.]com/json", "http://ip-api.com/json", "list"),
        (f"It imitates the legitimate site {DEFANGED}.", HOST, "legitimate"),
        (f"A page impersonating {HOST} appeared.", HOST, "legitimate"),
        (f"IOCs\n{MD5} - benign loader of the payload\n", MD5, "legitimate"),
        (f"钓鱼页面与官方网站{DEFANGED}一样", HOST, "legitimate"),
        (f"On the phishing wave, see {URL}", URL, "reference"),
        (f"IOCs\n{MD5}\nReferences\n{URL}\n", URL, "reference"),
        (f"IOC\n{MD5}\n**七、参考链接**\n[1] {URL}\n", URL, "reference"),
        (f"A [malicious campaign]({URL}) began.", URL, "reference"),
        (f'<p>A <a href="{URL}">phishing</a> wave</p>', URL, "reference"),
    ],
)
def test_benign(judge, text, value, reason):
    verdict = judge(text)[value]
    assert verdict.name == "benign"
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (f"Our shop moved to {HOST}.", HOST),
        (f"The checksum of the release is {MD5}.", MD5),
        (f"Phishing is on the rise. Our shop moved to {HOST}.", HOST),
        (f"https://a.{HOST}/malicious/c2 and {HOST}", HOST),
        (f"Write to ann [at] {HOST.replace('.', ' [dot] ')}", f"ann@{HOST}"),
        ("IOCs\nCVE-2024-3400\n", "CVE-2024-3400"),
        ("IOCs\nC:\\Windows\\System32\\cmd.exe\n", "C:\\Windows\\System32\\cmd.exe"),
        (f"IOCs\n{PROSE}\n{HOST}\n", HOST),
        (f"## IOCs\n{MD5}\n## Thanks\n{HOST}\n", HOST),
        (f"IOCs\n{MD5}\nWe thank the good people of {HOST} for their help.\n", HOST),
        (f"A new botnet.\n\nTargeted domains\n{HOST}\n", HOST),
        (f"Domains\n{HOST}\n", HOST),
        (f"Key economic indicators\n{HOST}\n", HOST),
        (f"<div><h2>IOCs</h2><p>{MD5}</p><footer>{HOST}</footer></div>", HOST),
    ],
)
def test_a_mention_is_not_an_indicator(judge, text, value):
    assert judge(text)[value].name == "unknown"


@pytest.mark.parametrize(
    "heading",
    [
        "Indicators of Compromise (IoCs)",
        "Appendix B – IOCs\r",
        "### **Network indicators**",
        f"## IOCs\n{PROSE}\n### Second wave",
        "| Indicator | Type |\n|---|---|",
        "**四、附录：IOC指标**",
        "Indicators\xa0of\xa0Compromise",
        "Old Mac\rline\rIndicators\r",
        "\x1b[1mIndicators\x1b[0m",
        "失陷指标",
        "Индикаторы компрометации",
    ],
)
def test_indicator_headings(judge, heading):
    assert judge(f"Hello.\n{heading}\n{HOST}\n")[HOST][:2] == (
        "malicious",
        "in an indicator section",
    )


@pytest.mark.parametrize(
    "host",
    [
        "github.com",
        "cdn.discordapp.com",
        "drive.google.com",
        "t.me",
        "www.reddit.com",
        "virustotal.com",
    ],
)
def test_a_popular_host_does_not_clear_a_url_under_it(judge, host):
    verdicts = judge(f"It fetches hxxps://{host.replace('.', '[.]')}/qx7sync/a.bin")
    assert verdicts[f"https://{host}/qx7sync/a.bin"].name == "malicious"
    assert verdicts[host].name == "benign"


def test_the_publisher_of_a_report_is_benign(judge):
    text = f"IOCs\n{HOST}\nhelp@{HOST}\nnot{HOST}\n"
    verdicts = judge(text, url=f"https://blog.{HOST}/post")
    assert (
        verdicts[HOST] == verdicts[f"help@{HOST}"] == Verdict("benign", "the publisher's own site")
    )
    assert verdicts[f"not{HOST}"].name == "malicious"
    assert judge(f"We saw c2.{DEFANGED}", url=URL)[f"c2.{HOST}"].name == "malicious"


def test_a_crawled_site_and_a_paste_site_are_no_publishers(judge):
    assert judge(f"Visit {HOST}", url=URL, kind="page")[HOST].name == "unknown"
    paste = "https://pastebin.com/raw/qx7"
    assert judge(f"IOCs\n{paste}\n", url="https://pastebin.com/a")[paste].name == "malicious"


def test_a_value_is_judged_by_all_its_mentions(judge):
    assert judge(f"It was {HOST}.\n\nLater, {DEFANGED}.")[HOST].name == "malicious"
    assert judge(f"It posed as the official {HOST}.\nIOCs\n{HOST}")[HOST].name == "malicious"
