"""A saved article's own address is no indicator, whatever its title says."""

import pytest

SOURCE = "https://mp.weixin.qq.com/s?__biz=MzQx&mid=2247&idx=1"
BLOCKS = [
    f"---\ntitle: 钓鱼攻击投递后门病毒\nurl: {SOURCE}\n---",
    f'---\r\nTitle: "Phishing site drops a backdoor"\r\nsource: "{SOURCE}"\r\n---',
    f"+++\ntitle = 'Malicious C2 domains'\ncanonical_url = '{SOURCE}'\n+++",
]


def verdicts(enricher, text):
    return {event.entity.value: event.entity.verdict for event in enricher.enrich(text).entities}


@pytest.mark.parametrize("enricher", ["rules_only", "in_process"])
@pytest.mark.parametrize("block", BLOCKS)
def test_the_address_in_front_matter_is_cited(request, enricher, block):
    text = f"{block}\n\nThe trojan's C2 server is qx7-cdnsync[.]top."
    found = verdicts(request.getfixturevalue(enricher), text)
    assert (found[SOURCE], found["qx7-cdnsync.top"]) == ("benign", "malicious")


def test_a_record_of_a_feed_is_no_front_matter(rules_only):
    text = "---\nmalware: a banking trojan\nc2: http://qx7-cdnsync.top/gate.php\n---\n"
    assert verdicts(rules_only, text)["http://qx7-cdnsync.top/gate.php"] == "malicious"
