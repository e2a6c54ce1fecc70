"""What the words around a value say about it, in English, Chinese and Russian."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, MatchKind


class Cue(IntEnum):
    MALICIOUS = auto()
    THREAT = auto()
    """Malware or an attacker. With traffic after it, it accuses the value."""
    TRAFFIC = auto()
    INVENTORY = auto()
    """A bare heading over a list, such as "Domains"."""
    TARGET = auto()
    BENIGN = auto()
    IMITATED = auto()
    REFERENCE = auto()
    VERSION = auto()
    NEUTRAL = auto()
    """Stops a search: the phrase only looks like a cue, or the value is no threat's."""


# A star ends a stem.
_PHRASES = {
    Cue.MALICIOUS: """
        c2, c2s, c&c, c&cs, cnc, command and control, command-and-control, command & control,
        malicious, phishing, payload*, beacon*, exfiltrat*, dropper*, ioc, iocs,
        indicator of compromise, indicators of compromise, attacker-controlled, actor-controlled,
        controlled by the attacker*, attacker's, attacker’s, attacker ip, attacker domain*,
        attacker infrastructure, compromised, lookalike, look-alike, typosquatted, ransom note,
        ransom payment*, ransom demand*, pay the ransom, calls back, call back to, calls home,
        phones home, reverse shell, webshell, web shell, second stage, second-stage, next stage,
        next-stage, stager, malware sample*, malware from, malware hash*, mining pool, fraudulent,
        fake site, fake website, fake domain, fake login, spoofed domain*, legitimate-looking,
        legitimate looking, not legitimate, not benign, blocklist, blacklist,
        恶意, 惡意, 钓鱼, 釣魚, 回连, 回連, 外连, 外联, 反连, 回传, 上线地址, 命令与控制,
        命令和控制, 控制服务器, 控制端, 主控, 载荷, 矿池, 失陷, 仿冒域名, 仿冒网站, 伪造的,
        攻击者控制, 攻击ip, 攻击源, 封禁, 勒索信, 赎金, 反弹, вредонос*, фишинг*, управляющ*
    """,
    Cue.THREAT: """
        malware, ransomware, backdoor*, trojan*, implant, implants, botnet*, stealer*, infostealer*,
        loader, downloader, rat, rootkit*, spyware, shellcode, attacker, attackers, threat actor*,
        adversar*, apt, exploit kit, sample, samples, 木马, 木馬, 后门, 後門, 远控, 病毒, 样本,
        勒索, 僵尸网络, 攻击者, 黑客, 黑产, бэкдор*, троян*, злоумышленник*
    """,
    Cue.TRAFFIC: """
        connect*, communicat*, contacts, contacted, download*, fetch*, retriev*, resolv*, hosted,
        sends, uploads, talks to, reaches out, originat*, scann*, attacks, attack, block, ip, ips,
        连接, 連接, 通信, 通讯, 下载, 解析, 请求, 访问, 攻击, 扫描, подключ*, загруж*, обраща*
    """,
    Cue.BENIGN: """
        legitimate, benign, genuine, harmless, official, not malicious, non-malicious,
        not an indicator, not an ioc, false positive*, known good, known-good, clean file,
        clean copy, allowlisted, whitelisted, victim ip, victim's ip, victim's domain,
        合法, 正常网站, 正常文件, 正常域名, 官方, 官网, 正版,
        白文件, 白程序, 非恶意, 误报, 受害者ip, легитим*, официальн*
    """,
    Cue.IMITATED: """
        impersonat*, mimic*, imitat*, spoofs, spoofing, typosquats, typosquatting, typosquat of,
        lookalike of, masquerading as, masquerades as, posing as, poses as, instead of, vs, versus,
        仿冒, 冒充, 假冒, 模仿, 伪装成, 伪装为, имитир*
    """,
    Cue.REFERENCE: """
        see, see also, source:, sources:, reference, references, refer to, read more, learn more,
        more information, more details, for details, advisory, documentation, blog post, blogpost,
        write-up, whitepaper, white paper, available on, is available at, contact us, questions,
        report it to, 参考, 参见, 详见, 详情, 详细信息, 原文, 来源:, 来源：, 出处, 公告, 补丁,
        联系我们, 咨询, источник*, подробнее
    """,
    Cue.INVENTORY: "domains, domain names, urls, hostnames, 域名, домены",
    Cue.TARGET: "target*, affected, victim*, excluded, 目标, 受影响, 受害",
    Cue.VERSION: "version*, build, 版本, 更新至, 升级至, 升级到",
    Cue.NEUTRAL: """
        commit, checksum*, anti-phishing, report phishing, no indicator*, like legitimate,
        like a legitimate, appear legitimate, look legitimate, seem legitimate, to be legitimate,
        反钓鱼, 校验
    """,
}
# How far before a value a cue may end, in UTF-8 bytes: a Chinese character says more than a letter.
_REACH = {
    Cue.IMITATED: 6,
    Cue.INVENTORY: 3,
    Cue.BENIGN: 48,
    Cue.REFERENCE: 30,
    Cue.VERSION: 12,
    Cue.NEUTRAL: 16,
}
_DEFAULT_REACH = 100
# A live link after "phishing" is more often an article about it than the phishing page.
_CLICKABLE_REACH = 48
_WINDOW = 140
# "Legitimate software from X" does not call X legitimate.
_NEW_OBJECT = re.compile(
    r"\b(?:from|to|via|through|with|and|but|then|by|on|using|in|into|while|hosted)\b|[，；;从向到并但后]|(?<=legitimate):"
)
# A cue after a value is about it only in a predicate or a remark: "X is benign", "X (C2)".
_PREDICATE = re.compile(
    r"""[\s"'”’`*)\]>,，]*+(?::\d+\s*)?(?:[(（|\t:：–—-]|(?:which |that )?(?:is|are|was|were|as|"""
    r"serves|served|acts|acted|hosts|hosted|hosting|delivers|an?)\b|是|为|作为|均为|系)[^,，;；.。\n]{0,30}"
)


class _Phrase(NamedTuple):
    cue: Cue
    is_stem: bool


def cue_before(text: str, *, is_clickable: bool) -> Cue | None:
    """What the end of this text says about the value that follows it. The nearest cue speaks."""
    window = _plain(text[-_WINDOW:])
    reach = _CLICKABLE_REACH if is_clickable else _DEFAULT_REACH
    found = None
    for _, end, cue in reversed(list(_cues(window))):
        if len(window[end:].encode()) > _REACH.get(cue, _DEFAULT_REACH if found else reach):
            continue
        if cue in (Cue.TRAFFIC, Cue.INVENTORY):
            found = found or cue
        elif cue is Cue.THREAT:
            if found is Cue.TRAFFIC:
                return Cue.MALICIOUS
        elif cue is Cue.TARGET:
            if found is Cue.INVENTORY:
                return None
        elif not (cue is Cue.BENIGN and _NEW_OBJECT.search(window, end)):
            return cue
    return found


def cue_after(text: str) -> Cue | None:
    """What the start of this text says about the value before it."""
    if predicate := _PREDICATE.match(text, 0, _WINDOW):
        cues = [cue for _, _, cue in _cues(_plain(predicate[0]))]
        if cues[:1] == [Cue.BENIGN]:
            return Cue.BENIGN
        if Cue.MALICIOUS in cues:
            return Cue.MALICIOUS
    return None


def threat_words(text: str, *, enough: int) -> int:
    """Counts the different words that only writing about threats uses, up to `enough`."""
    seen = set()
    for start in range(0, len(text), 8192):
        part = text[start : start + 8192].lower()
        for first, last, cue in _cues(part):
            if cue in (Cue.MALICIOUS, Cue.THREAT):
                seen.add(part[first:last])
                if len(seen) >= enough:
                    return enough
    return len(seen)


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


def _cues(text: str) -> Iterator[tuple[int, int, Cue]]:
    automaton, phrases = _automaton()
    for number, start, end in automaton.find_matches_as_indexes(text):
        cue, is_stem = phrases[number]
        starts_word = not (start and _are_letters(text[start - 1 : start + 1]))
        ends_word = is_stem or end == len(text) or not _are_letters(text[end - 1 : end + 1])
        if starts_word and ends_word:
            yield start, end, cue


def _are_letters(pair: str) -> bool:
    """Of a script that puts spaces between its words."""
    return pair.isalnum() and max(pair) < "\u0530"


@cache
def _automaton() -> tuple[AhoCorasick, list[_Phrase]]:
    phrases = {
        phrase.strip().removesuffix("*"): _Phrase(cue, phrase.strip().endswith("*"))
        for cue, listed in _PHRASES.items()
        for phrase in listed.split(",")
    }
    return AhoCorasick(phrases, matchkind=MatchKind.LeftmostLongest), list(phrases.values())
