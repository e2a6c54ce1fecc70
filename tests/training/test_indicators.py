"""The `indicators` model, trained on the written passages alone."""

import io

import numpy as np
import pytest
from click.testing import CliRunner
from rich.console import Console

from threatweave import Enricher
from threatweave.domain.entities import Indicated, Verdict
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.sessions import Session
from threatweave.stages.verdicts.features import FeatureRow, as_tensors
from threatweave.stages.verdicts.model import OUTPUTS
from threatweave_training.cli import main
from threatweave_training.datasets import articles
from threatweave_training.datasets.articles import (
    Article,
    ArticleLabels,
    LabelledIndicator,
    LabelledName,
)
from threatweave_training.indicators import build
from threatweave_training.indicators.network import IndicatorWeights, fit_weights
from threatweave_training.indicators.scoring import IndicatorKey, Tally
from threatweave_training.indicators.written import written_articles

NAMES = tuple(LabelledName(name, ("malware",), (name,)) for name in ("Emotet", "QakBot"))


def two_families(number):
    first, second = NAMES[:: 1 if number % 2 else -1]
    hosts = {f"qx{number}a.top": first.name, f"qx{number}b.top": second.name}
    lists = "".join(f"{name} C2:\n{host.replace('.', '[.]')}\n" for host, name in hosts.items())
    rows = tuple(LabelledIndicator(host, True, ("c2",), (name,)) for host, name in hosts.items())
    labels = ArticleLabels(str(number), "en", names=NAMES, indicators=rows)
    return Article({"content": f"IOCs\n{lists}"}, labels, "feed")


def test_the_command_adds_a_model_that_the_product_uses(tmp_path, monkeypatch):
    passages = [article._replace(part="feed") for article in written_articles(2)]
    monkeypatch.setattr(build, "labelled_articles", lambda *_: passages)
    monkeypatch.setattr(build, "labelled_reports", lambda _: map(two_families, range(20)))
    build.learn_indicators(SHIPPED_REPOSITORY, tmp_path, tmp_path, 1, Console(file=io.StringIO()))
    text = "A trojan spreads.\n\nStolen browser data is uploaded to https://qx7sync.top/a."
    with Enricher(models=tmp_path) as enricher:
        found = {each.entity.type: each.entity for each in enricher.enrich(text).entities}
        listed = enricher.enrich(two_families(99).message).entities
    assert found["url"].verdict_reason == "its context reads like an indicator's"
    assert found["url"].roles == found["domain"].roles == ["exfiltration"]
    owners = [[name.value for name in e.entity.indicates] for e in listed if e.entity.roles]
    assert owners == [["Emotet"], ["QakBot"]]


@pytest.mark.parametrize("flags", [["--rules-only"], ["--rules-only", "--labelled-names"]])
def test_the_evaluate_command(monkeypatch, flags):
    monkeypatch.setattr(articles, "labelled_articles", lambda *_: [two_families(1)])
    lines = CliRunner().invoke(main, ["indicators", "evaluate", *flags]).output.splitlines()
    tasks = ("verdicts", "roles", "indicates")
    assert lines == [f"en  {task:<12}P 1.000  R 1.000  F1 1.000  n 2" for task in tasks]


def test_the_graph_answers_as_the_mean_of_its_members():
    rows = [FeatureRow([f"fact {n % 3}", "always"], [f"word {n % 4}"]) for n in range(24)]
    tensors = as_tensors(rows)
    answers = np.repeat(np.arange(24, dtype=np.float32)[:, None] % 3 == 0, len(OUTPUTS), axis=1)
    weights = np.ones(answers.shape, np.float32)
    members = [fit_weights(tensors, answers.astype(np.float32), weights, seed) for seed in (1, 2)]
    logits = Session(IndicatorWeights.mean(members).graph().SerializeToString())(tensors)["logits"]
    assert logits == pytest.approx(np.mean([m.logits(tensors) for m in members], 0), abs=0.01)
    assert ((logits > 0) == answers).all()


def test_scores():
    rows = (
        LabelledIndicator("http://a.top/x", True, ("c2",), ("Emotet",)),
        LabelledIndicator("b.top", True, ("phishing",), ("QakBot",)),
        LabelledIndicator("open.top", None),
    )
    key = IndicatorKey(ArticleLabels("1", "en", names=NAMES, indicators=rows))
    names = tuple(Indicated("malware", name, 1) for name in ("EMOTET malware", "QakBot"))
    said = {("url", "https://a.top/x"): Verdict("malicious", "", ("c2", "mining"), names)}
    said |= {("domain", host): Verdict("malicious", "") for host in ("a.top", "open.top", "c.top")}
    assert key.tallies(said) == dict.fromkeys(("verdicts", "roles", "indicates"), Tally(1, 2, 1, 2))
    assert Tally.total([Tally(100, 100, 100, 100), Tally(0, 1, 0, 1)]) == Tally(20, 21, 20, 21)
