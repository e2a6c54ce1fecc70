"""What the cache of repeated sentences gains. The rates of the other sections are without it."""

import time

from benchmarks.speed.run import Run, table
from benchmarks.speed.workloads import CHINESE, PAGES, POSTS, Workload, workload
from threatweave.enrich import EnrichOptions

REPORT_KILOBYTES = 200
SITE_PAGES = 12
POSTS_PER_PAGE = 10
LONGEST_MENU_LINE = 100


def _one_site(run: Run) -> Workload:
    """Made up: a real page's short lines, as its menus, around posts that never repeat."""
    lines = run.loads[PAGES].texts[0].splitlines()
    menus = "\n".join(line for line in lines if len(line) < LONGEST_MENU_LINE)
    posts = run.loads[POSTS].texts
    firsts = range(0, run.scaled(SITE_PAGES) * POSTS_PER_PAGE, POSTS_PER_PAGE)
    pages = ("\n".join([menus, *posts[first : first + POSTS_PER_PAGE]]) for first in firsts)
    return workload("Made-up pages of one site", pages, "text/plain")


def _timed(run: Run, load: Workload, cache_mb: int, one_by_one: bool) -> tuple[float, object]:
    with run.enricher(cache_mb) as enricher:
        started = time.perf_counter()
        results = list(
            map(enricher.enrich, load.messages)
            if one_by_one
            else enricher.enrich_many(load.messages)
        )
        return load.kilobytes / (time.perf_counter() - started), results


def gain(run: Run) -> None:
    reports, site = run.loads[CHINESE].first(REPORT_KILOBYTES * run.scale), _one_site(run)
    rows = []
    for load, one_by_one in ((reports, False), (site, False), (site, True)):
        plain, expected = _timed(run, load, 0, one_by_one)
        cached, results = _timed(run, load, EnrichOptions().cache_mb, one_by_one)
        if results != expected:
            raise AssertionError("The cache changed a result")
        case = f"{load.name}, {'one by one' if one_by_one else 'in batches'}"
        rates = f"{plain:.1f}", f"{cached:.1f} ({cached / plain - 1:+.0%})"
        rows.append((case, f"{len(load.messages)} ({load.kilobytes:.0f} kB)", *rates))
    table("The cache, in kB a second", ("", "Documents", "Without", "With"), rows)
