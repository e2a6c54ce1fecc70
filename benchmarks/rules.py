"""Times the rules beside msticpy and iocsearcher on real reports, and on awkward inputs.

    python benchmarks/rules.py --data-dir DATA [--peer-python VENV/bin/python]

The peers are the `peers` extra. They may live in an environment of their own.
"""

import argparse
import json
import logging
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

CORPORA = {
    "English reports": "annoctr/AnnoCTR/all/text/*.txt",
    "Chinese reports": "reports-zh/*.md",
    "Indicator appendices": "eset/**/*.adoc",
}
# msticpy takes minutes on one inline image, so reports that hold one are left out for all.
LONGEST_WORD = 1000
PEERS = ("msticpy", "iocsearcher")
# Each is repeated to fill a text. They aim at backtracking, rescans and look-backs.
AWKWARD = (
    *(
        "a",
        "a.",
        "a-",
        "a_",
        "ab./",
        "1.",
        "1:",
        "f",
        "a@",
        "a@a.",
        "[.]",
        "a[.]",
        "\\",
        "\\_",
        " ",
    ),
    *("я.", "中.", "\u200b", "ａ", "a dot ", "+1 ", "C:\\a ", "/etc", "(http://a.com/", "a.com/("),
    *(
        "a.com ",
        "1.1.1.2 ",
        "deadbeef1\n",
        "abcd ",
        "tg ",
        "tg\t",
        "tg\ta\n",
        "my tg\ta\n",
        "::a",
        "http://[::::]/",
        "微信",
        "qq,",
        "tg @a_1 ",
    ),
    *(
        "mutex ",
        "mutex,",
        "mutex\ta\n",
        "mutex:\n",
        "mutex a_1b, ",
        "mutex:\n\n",
        "ua: ",
        "asn,1\n",
    ),
    *(
        f"ja3 {'a1' * 16} ",
        f"key={'a1' * 16};",
        "cookie",
        "npm package a-b ",
        "apk com.a.b ",
        "mac ",
    ),
    *("\\n", "a\\t", "C:\\n", 'C:\\"', "a-\n", "a-\na.com\n", "Mozilla/5.0 (", "3:aBcde:", "ab:"),
    *("http://a.com/,", "http://a.com/a,b\n", "http://a.com/a'", "/Users/A B", "a.中国", "pkg:a1/"),
    *("https://urldefense.com/v3/__", "https://urldefense.com/v3/__a__;* ", "a.app/Contents "),
)
SIZES = (20_000, 160_000)
WORST_GROWTH = 3.0


def _extractor(name: str) -> Callable[[str], object]:
    if name == "msticpy":
        import tldextract
        from msticpy.transform import IoCExtract

        # By default it would download the Public Suffix List.
        tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())
        return IoCExtract().extract
    if name == "iocsearcher":
        from iocsearcher.searcher import Searcher

        return Searcher().search_raw
    from threatweave.extract.rules import RuleExtractor

    return RuleExtractor().find


def _seconds(find: Callable[[str], object], texts: list[str], repeats: int) -> float:
    """The least CPU time that a pass over the texts took."""
    find(texts[0][:10_000])
    times = []
    for _ in range(repeats):
        started, passes = time.process_time(), 0
        # Some machines count CPU time in coarse ticks.
        while not passes or time.process_time() - started < 0.05:
            for text in texts:
                find(text)
            passes += 1
        times.append((time.process_time() - started) / passes)
    return min(times)


def _speeds(name: str, data_dir: Path, repeats: int) -> dict[str, float]:
    find, speeds = _extractor(name), {}
    for corpus, pattern in CORPORA.items():
        texts = [path.read_text(encoding="utf-8") for path in sorted(data_dir.glob(pattern))]
        texts = [text for text in texts if max(map(len, text.split()), default=0) <= LONGEST_WORD]
        if not texts:
            sys.exit(f"{data_dir} holds no {pattern}")
        megabytes = sum(len(text.encode()) for text in texts) / 1e6
        speeds[corpus] = megabytes / _seconds(find, texts, repeats)
    return speeds


def _compare(data_dir: Path, peer_python: str, repeats: int) -> None:
    ours = _speeds("threatweave", data_dir, repeats)
    rows = {"Threatweave": [f"{speed:.2f}" for speed in ours.values()]}
    for peer in PEERS:
        command = [peer_python, __file__, f"--data-dir={data_dir}", f"--repeats={repeats}"]
        run = subprocess.run([*command, f"--only={peer}"], stdout=subprocess.PIPE, check=False)
        if run.returncode:
            sys.exit(f"{peer} did not run: install the peers extra, or give --peer-python")
        speeds = json.loads(run.stdout.splitlines()[-1])
        rows[peer] = [f"{speeds[name]:.2f} ({ours[name] / speeds[name]:.1f}x)" for name in CORPORA]
    print(f"| MB/s (our lead) | {' | '.join(CORPORA)} |\n|---|{'---|' * len(CORPORA)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def _check_scaling() -> None:
    find, results = _extractor("threatweave"), []
    for unit in AWKWARD:
        small, large = (_seconds(find, [unit * (size // len(unit))], 1) / size for size in SIZES)
        results.append((large / small, large, unit))
    growth, _, unit = max(results)
    _, slowest, slowest_unit = max(results, key=lambda result: result[1])
    print(f"\n{len(AWKWARD)} awkward inputs, of {SIZES[0]:,} and {SIZES[1]:,} characters:")
    print(f"the time per character grew by at most {growth:.2f} times ({unit!r});")
    print(
        f"the slowest ran at {1e-6 / slowest:.2f} million characters a second ({slowest_unit!r})."
    )
    if growth > WORST_GROWTH:
        sys.exit("The time grows faster than the input.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data-dir", type=Path, help="without it, only the scaling is checked")
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=("threatweave", *PEERS), help="print its speeds as JSON")
    arguments = parser.parse_args()
    logging.disable()
    if arguments.only and not arguments.data_dir:
        parser.error("--only needs --data-dir")
    if arguments.only:
        print(json.dumps(_speeds(arguments.only, arguments.data_dir, arguments.repeats)))
        return
    if arguments.data_dir:
        _compare(arguments.data_dir, arguments.peer_python, arguments.repeats)
    _check_scaling()


if __name__ == "__main__":
    main()
