"""Whose each identifier is, by the words around it: the writer's own, or someone else's."""

import re
from collections.abc import Iterator, Sequence, Set
from enum import IntEnum, auto
from typing import NamedTuple

from threatweave.domain.entities import Finding
from threatweave.stages.owners.places import PageMap, Place
from threatweave.stages.owners.posts import Post, Posts


class Party(IntEnum):
    UNSAID = 0
    WRITER = auto()
    READER = auto()
    PUBLISHER = auto()
    """The site's staff, or an article's author."""
    OUTSIDER = auto()
    CHEAT = auto()
    ATTACKER = auto()
    """In the words of a threat report."""


# Patterns, split at spaces. Each matches whole words; … ends a stem, ~ is a space, and $ is where
# the identifier starts.
_CUES = {
    "ATTACKER": r"""
        attacker… threat~actor… the~actor an~actor adversar… operators? gang crews? affiliates?
        intruder… criminals? ransom~notes? the~note phishing (?:malware|kit)(?:'s)?~author
        злоумышленник… атакующ… вымогател… 攻击者 攻击组织 团伙 该组织 勒索信 钓鱼 黑产
        (?:病毒|木马)作者
    """,
    "CHEAT": r"""
        scam… fake… impost… imperson… fraud… thie[fv]… crook… ripper… clone copycat lookalike posing
        pretend… claiming accused defendant reported~(?:party|user) beware cheated forger… hacker…
        theirs never~(?:send|pay) not(?=\W{0,3}$) мошен… кидал… кинул… фейк… ответчик… 骗子 骗过
        被骗 假冒 冒充 仿冒 高仿 盗用 盗号 李鬼 假号 假的 假客服 被告 被投诉 对方 此人 黑客 自称
        不是(?=\W{0,3}$)
    """,
    "PUBLISHER": r"""
        escrow… guarantor admin… moderator… staff webmaster advertising abuse hotline
        about~the~authors? authors?(?=:) the~author written~by (?<![^\n])by researchers?(?=:)
        analyst press media~(?:contact|[ei]nquir…) report~incidents newsdesk гарант… админ… реклама
        пресс… автору?~статьи 担保 管理员 版主 站长 站务 平台 广告合作 热线 本文作者
        作者(?=[:：简邮]) 关于我们 记者 ©
    """,
    "OUTSIDER": r"""
        friends? partner colleague brother sister wife husband cousin niece mother father uncle
        neighbou?r landlord supplier manufacturer lawyer victims?(?=\W{0,3}$) thanks~to credit
        recommend… sponsored (?:theme|built|designed|hosted)~by друг коллег… знаком… сосед… 朋友
        同事 合伙人 同学 邻居 房东 师傅 老板娘 表[哥姐弟妹] 网友 感谢 推荐 代发
    """,
    "PRONOUN": r"""
        he him his she her hers they their it(?=~(?:quotes|asks)) он она его её ему
        (?:sent|paid|transferred|went|wrote)(?:~\w+){0,3}~to(?=\W{0,3}(?:\w+\W{1,3})?$) (?<!其)他 她
        (?:转到|转给|打给|付给)了 转了\w{0,8}~?[到给]
    """,
    "READER": r"""
        yours? (?<![^\n>])~?(?:to|cc)(?=:) ваш… тво[йяё] 你的 您的 收件人 抄送
    """,
    "WRITER": r"""
        (?:my|our)(?=(?:\W+\w+){0,3}\W*$) mine ours i'm i~am we~are
        (?:i|we)(?:~\w+)?~(?:use|accept|take) (?:me|us)(?=~?(?:at|on|via|through|[,:(.\n]|$))
        (?:contact|reach|mail|call|ring|add|ping|dm)~(?:me|us)
        (?:i|we|sent|paid|paying|sending)(?:~\w+){0,2}~from(?=\W{0,3}$) real genuine official
        мо[йяёеи] наш… сво[йеи]… мне нам 我的 我们的 本人 本店 自己 官方 认准 真的 我是 我只 我用
        我从 我这 (?:联系|找|加|发|私|问|打|给|告诉)我(?![转打付])
        我(?=微信|电[话报]|手机|邮箱|qq|\W{0,3}$)
    """,
}
_SAID_AFTER = {
    Party.CHEAT: r"(?:is~not~(?:me|mine|us|ours)|has~nothing|is~(?:a~|the~)?(?:fake|clone|scam)"
    r"|不是我|冒充|是(?:骗子|假)|与本|это~не~я)",
    Party.OUTSIDER: r"(?:is~(?:his|hers|theirs)|也?是[他她])",
    Party.WRITER: r"(?:is~(?:me|mine|my|ours?|the~original)|(?:这个)?才?是我|это~я)",
}
_LOOK_BACK = 400
# In UTF-8 bytes, since a Chinese character says more than a letter.
_LONGEST_LABEL = 36
_LONGEST_PREDICATE = 48
_SPACES = re.compile("  +")
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n]")
_CLAUSE_END = re.compile(r"[,;，；]")
_QUOTE_MARK = re.compile('["“”「」«»]')
_NAME = re.compile(r"(?<![@\w])[a-zа-яё]\w+|(?=([\u4e00-\u9fff]{2,4}))")
_QUOTING_TAGS = ("blockquote", "pre")


def _pattern(words: str) -> str:
    """Chinese has no word boundaries, and its characters must not hide those of other scripts."""
    cues = [cue.replace("~", r"\s").replace("…", r"\w*") for cue in words.split()]
    chinese = [cue for cue in cues if re.search("[\u4e00-\u9fff©]", cue)]
    spaced = "|".join(cue for cue in cues if cue not in chinese)
    return rf"(?<![a-zа-я])(?:{spaced})(?![a-zа-я])|{'|'.join(chinese)}"


_CUE = re.compile("|".join(f"(?P<{name}>{_pattern(words)})" for name, words in _CUES.items()))
_PREDICATE = re.compile(
    "|".join(rf" *(?P<{party.name}>{said})" for party, said in _SAID_AFTER.items()).replace(
        "~", " "
    )
)


class Attribution(NamedTuple):
    post: Post
    party: Party
    in_sentence: bool
    """The words that tell the party stand in the mention's own sentence."""
    in_clause: bool
    named: str
    """The author of another post, if the sentence names one."""
    is_quoted: bool
    harshest: Party
    """The worst that the page has called anyone so far."""

    @property
    def owner(self) -> str:
        """The same for two mentions that these words alone would give to one owner."""
        if self.named and self.party is not Party.WRITER:
            return self.named
        if self.party in (Party.UNSAID, Party.WRITER):
            return f">{self.post.start}" if self.is_quoted else self.post.author
        return f"#{min(self.party, Party.CHEAT)}"


def _named(sentence: str, names: Set[str]) -> str:
    found = ""
    for match in _NAME.finditer(sentence) if names else ():
        forms = [match[1][:length] for length in (4, 3, 2)] if match[1] else [match[0]]
        found = next((form for form in forms if form in names), found)
    return found


def _lapses(party: Party, since: str, is_stated: bool) -> bool:
    """A party holds for its line, and for a list of labelled values below.

    Writers soon turn from themselves to their subject, so theirs ends with the sentence.
    """
    is_own = party in (Party.WRITER, Party.PUBLISHER)
    _, *rest = _SENTENCE_END.split(since, 1) if is_own else since.split("\n", 1)
    return len("".join(rest).encode()) > _LONGEST_LABEL or (not is_stated and "\n\n" in since)


def read_claims(
    layout: PageMap, mentions: Sequence[Finding], places: Sequence[Place]
) -> Iterator[Attribution]:
    """Reads only the words since the last mention, and carries on what was said before."""
    finder, text = Posts(layout), layout.text
    posts = [
        finder.of(mention.start, place) for mention, place in zip(mentions, places, strict=True)
    ]
    authors = {post.author for post in posts} - {""}
    party, harshest, position = Party.UNSAID, Party.UNSAID, 0
    stranger = Party.OUTSIDER
    for mention, place, post in zip(mentions, places, posts, strict=True):
        start = max(position, post.start, mention.start - _LOOK_BACK)
        if start > position:
            party = Party.UNSAID
        gap = _SPACES.sub(" ", text[start : mention.start]).lower().replace("’", "'")
        said_at, antecedent = 0, stranger
        for cue in _CUE.finditer(gap):
            party = antecedent if cue.lastgroup == "PRONOUN" else Party[cue.lastgroup or ""]
            if party >= Party.PUBLISHER:
                antecedent = party
            if party >= Party.OUTSIDER:
                stranger, harshest = party, max(party, harshest)
            said_at = cue.end()
        since, position = gap[said_at:], mention.end
        if _lapses(party, since, bool(said_at)):
            party = Party.UNSAID
        if predicate := _PREDICATE.match(text[position : position + _LONGEST_PREDICATE].lower()):
            party, since, said_at = Party[predicate.lastgroup or ""], "", 1
            position += predicate.end()
        in_sentence = bool(said_at) and not _SENTENCE_END.search(since)
        named = _named(_SENTENCE_END.split(gap)[-1], authors)
        line = text[
            max(layout.around("line", mention.start)[0], mention.start - _LOOK_BACK) : mention.start
        ]
        yield Attribution(
            post=post,
            party=party,
            harshest=max(party, harshest),
            in_sentence=in_sentence,
            in_clause=in_sentence and not _CLAUSE_END.search(since),
            named="" if named == post.author else named,
            is_quoted=place.quoted
            or len(_QUOTE_MARK.findall(line)) % 2 == 1
            or any(layout.elements[index].tag in _QUOTING_TAGS for index in place.path),
        )
