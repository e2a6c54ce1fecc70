from tests.export.builders import NOW, indicator
from threatweave.cli.indicator_text import LISTINGS


def test_a_blocklist_has_a_domain_as_a_resolver_sees_it():
    cells = LISTINGS["blocklist"].cells
    assert cells(indicator("domain", "bücher.example"), NOW) == ("xn--bcher-kva.example",)
    assert cells(indicator("file_name", "bücher.exe"), NOW) == ("bücher.exe",)
