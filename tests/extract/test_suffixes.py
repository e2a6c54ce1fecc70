"""A host under any rule of the Public Suffix List is found."""

import re
from pathlib import Path

import idna
import pytest
from publicsuffixlist import PSLFILE

from threatweave.extract.rules import RuleExtractor

LINES = Path(PSLFILE).read_text(encoding="utf-8").splitlines()
RULES = [line for line in LINES if line and not line.startswith("//")]
# An exception rule is itself a domain. A wildcard stands for any one label.
HOSTS = [
    rule[1:] if rule[0] == "!" else f"qorvath.{rule.replace('*', 'any')}"
    for rule in RULES
    if rule != "onion"
]
ASCII_HOSTS = [host if host.isascii() else idna.encode(host).decode() for host in HOSTS]


def missed(hosts, write, kind, value=lambda host: host):
    findings = RuleExtractor().find("\n".join(map(write, hosts)))
    return {value(host) for host in hosts} - {each.value for each in findings if each.type == kind}


@pytest.mark.parametrize(
    "hosts", [ASCII_HOSTS, sorted({*HOSTS} - {*ASCII_HOSTS})], ids=["ascii", "unicode"]
)
class TestEveryRule:
    def test_in_a_url(self, hosts):
        assert not missed(hosts, "https://{}/a".format, "domain")

    def test_in_a_mailbox(self, hosts):
        assert not missed(hosts, "Email: ops@{}".format, "email", "ops@{}".format)

    def test_defanged(self, hosts):
        assert not missed(hosts, lambda host: f"Domain: {host.replace('.', '[.]')}", "domain")


def test_a_bare_host_under_a_registrys_second_level_needs_no_other_evidence():
    second_level = re.compile(r"qorvath\.(com?|org|net|gov|ac)\.[a-z]{2}")
    hosts = list(filter(second_level.fullmatch, HOSTS))
    assert len(hosts) > 500
    assert not missed(hosts, "It was {} again.".format, "domain")
