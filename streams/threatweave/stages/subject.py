"""Whether a text is about security at all.

The models learned from threat reports, so in a sports page they see malware in every menu item.
"""

from itertools import islice

import re2

from threatweave.domain.doc import Doc

_CUES = re2.compile(
    r"\b(?:mal(?:ware|icious|spam|doc|vertis)|ransom|(?:spear-?)?phish|smishing|exploit(?:s|ed|ing)?\b"
    r"|vulnerabilit|backdoor|trojan|botnet|spyware|rootkit|keylog|(?:info)?stealer|dropper|loader"
    r"|payload|shellcode|web ?shell|implant\b|threat (?:actor|group|intel)|attackers?\b|adversar"
    r"|cyber|hack(?:er|ed|ing)|espionage|intrusion|exfiltrat|obfuscat|credential|persistence"
    r"|lateral(?:ly| move)|privilege|command[ -]and[ -]control|beacon|powershell|zero-day|ddos"
    r"|brute[ -]?forc|compromised?\b|data breach|c2\b|c&c|apt[ -]?(?:\d|c-|\b)"
    r"|rat\b|iocs?\b|cve-\d)"
    r"|恶意|惡意|木马|木馬|漏洞|勒索|钓鱼[邮网攻文页]|鱼叉|后门|後門|黑客|駭客|黑产|攻击[者活组链样]|攻擊者"
    r"|僵尸网络|远控|窃密|载荷|样本|入侵|渗透|提权|持久化|挖矿|[络息据]安全|[据息]泄[露漏]|网络攻击|威胁情报"
    r"|вредонос|троян|вымогател|уязвим|фишинг|хакер|эксплойт|ботнет|стилер|кибер".encode()
)
_CHARACTERS_PER_CUE = 3000
_ALWAYS_ENOUGH = 5


def is_about_security(doc: Doc) -> bool:
    text = f"{doc.reference.title or ''}\n{doc.text}"
    needed = min(1 + len(text) // _CHARACTERS_PER_CUE, _ALWAYS_ENOUGH)
    cues = _CUES.finditer(text.lower().encode(errors="replace"))
    return len(list(islice(cues, needed))) == needed
