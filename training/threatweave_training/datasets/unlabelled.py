"""Text without labels, for a teacher to mark."""

import re
from pathlib import Path

from threatweave_training.datasets.examples import Example, Split
from threatweave_training.datasets.topics import report_topics

_INTRUSION_WORDS = re.compile("APT|组织|木马|样本")
_ENOUGH_OF_THEM = 10
_PROSE = re.compile(r"[\u4e00-\u9fff]{6}")
_MARKUP = re.compile(r"!?\[[^\]]*\]\([^)]*\)|[*#>`]")


def reports_zh(folder: Path, split: Split) -> list[Example]:
    """The prose of the reports on intrusions, less those that test topics."""
    if split != "train":
        return []
    held_out = {Path(report.document).name for report in report_topics(folder, "test")}
    reports = []
    for path in sorted(folder.glob("*.md")):
        text = _MARKUP.sub("", path.read_text(encoding="utf-8"))
        if path.name not in held_out and len(_INTRUSION_WORDS.findall(text)) >= _ENOUGH_OF_THEM:
            prose = "\n".join(filter(_PROSE.search, text.splitlines()))
            reports.append(Example(text=prose, document=path.name))
    return reports
