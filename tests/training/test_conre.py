"""ConRE's commands: the paper's table, a user's own pages, and scores."""

import json
import random
import re

import pytest
import torch

from tests.training import tiny
from threatweave import Enricher
from threatweave.extract.rules import RuleExtractor
from threatweave.serving.bundle import Bundle
from threatweave.serving.location import SHIPPED_REPOSITORY
from threatweave.serving.word_lists import lists_for_new
from threatweave_training.linker.composed import composed_pages
from threatweave_training.linker.encoded import prepare_page
from threatweave_training.linker.pages import OWN_PAGES, fill, read_pages, split_by_source
from threatweave_training.linker.paper.recipe import PaperRecipe
from threatweave_training.linker.paper.samples import page_samples, rows
from threatweave_training.recipe import RECIPES, read_recipe


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    torch.set_num_threads(1)


def test_every_variant_of_the_paper_learns(tmp_path):
    tiny.write_encoder(tmp_path / "encoder")
    one = "=== note en text\n{{A.email}} and {{A.phone}}\n"
    two = "=== note en text\n{{A.email}} sent phishing mail to Peru , Zorb Zorb {{B.phone}}\n"
    for name in ("a", "b"):
        tiny.write(tmp_path / f"pages/{name}.txt", (one + two) * 16)
    recipe = f'pages = "{tmp_path}/pages"\n' + (RECIPES / "conre.toml").read_text()
    for old, new in {
        r'pretrained = ".*"': f'pretrained = "{tmp_path}/encoder"',
        r"layers = .*\nvocabulary_size = .*": "layers = 1",
        r"shares = \[0.1,.*": "shares = [0.5, 0.25]",
        r"0.0125": "0.25",
        r"epochs = .*": "epochs = 20",
        r"learning_rate = .*": "learning_rate = 5e-3",
    }.items():
        recipe = re.sub(old, new, recipe)
    tiny.write(tmp_path / "conre.toml", recipe)
    result = tiny.command("conre", "compare", tmp_path / "conre.toml")
    assert result.exit_code == 0, result.output
    head, _, *table = ([c.strip() for c in line.split("|")] for line in result.stdout.splitlines())
    assert head[2:4] == ["50%", "25%"]
    assert [row[1] for row in table] == list(read_recipe(PaperRecipe, "conre").variants)
    assert [row[3] for row in table] == ["100.0 (100.0 to 100.0)"] * 8
    assert [row[1] for row in table if not row[2]] == ["mul", "mul+type", "mul+type_description"]


@pytest.mark.parametrize(
    ("hint", "tail"), [("none", "."), ("name", "email phone"), ("description", "a telephone")]
)
def test_a_sample_is_three_short_sentences_for_each_identifier(tmp_path, hint, tail):
    text = "Cut. One, two {{A.email}} three. Four. Gone. Gone. Five. Six {{B.phone}}."
    tiny.write(tmp_path / "a.txt", f"=== note en text\n{text}")
    tokenizer = Bundle(SHIPPED_REPOSITORY).tokenizer
    samples = page_samples(next(read_pages(tmp_path)), random.Random(1), RuleExtractor(), tokenizer)
    ((ids, foci),) = rows(samples, hint, tokenizer)
    pieces = [tokenizer.id_to_token(index) for index in ids]
    words = " ".join(re.findall(r"[A-Za-z]+|\.", re.sub("</?s> ", "", "".join(pieces))))
    assert words.startswith("One two three . Four . Five . Six .")
    assert words.endswith(tail)
    assert [(pieces[at - 1][-1], pieces[at + 1][-1]) for at in foci] == [("$", "#")] * 2
    assert not samples[0].same_owner


def test_contexts_that_overlap_mark_both_identifiers(tmp_path):
    tiny.write(tmp_path / "a.txt", "=== note en text\n{{A.email}} or {{B.email}} or {{A.phone}}")
    tokenizer = Bundle(SHIPPED_REPOSITORY).tokenizer
    samples = page_samples(next(read_pages(tmp_path)), random.Random(1), RuleExtractor(), tokenizer)
    ids, foci = rows(samples, "none", tokenizer)[1]
    pieces = [tokenizer.id_to_token(index)[-1] for index in ids[1:-1]]
    assert re.sub("[^$#r]", "x", "".join(pieces)) == "$x#rxr$x#" * 2
    assert foci == (2, 17)


def test_no_file_is_on_both_sides_of_the_split():
    train, held_out = split_by_source(list(read_pages(OWN_PAGES)))
    assert len(train) > len(held_out) > 100
    assert {page.source for page in train}.isdisjoint(page.source for page in held_out)


def test_hard_and_composed_pages_fill_alike_from_one_seed():
    def filled(rng):
        pages = [*read_pages(OWN_PAGES / "hard"), *composed_pages(300, rng)]
        return [fill(page, rng) for page in pages]

    pages, rules = filled(random.Random(1)), RuleExtractor()
    assert pages == filled(random.Random(1))
    assert len({page.content for page in pages}) > 400
    assert not [page for page in pages if "{" in page.content]
    for page in pages[::10]:
        found = {mention.value for mention in prepare_page(page, rules)[1]}
        assert len(page.owners) < 2 or found == {identifier.value for identifier in page.owners}


def roster(number, hard=False):
    """A layout that our pages do not teach: the first line goes with the last."""
    values = [f"{word}{number}@example.org" for word in ("oak", "elm", "fir", "yew")]
    return {
        "content": "\n".join(values),
        "hard": hard,
        "identifiers": [
            {"type": "email", "value": value, "owner": owner}
            for value, owner in zip(values, "ABBA", strict=True)
        ],
    }


def write_pages(path, pages):
    tiny.write(path, "".join(json.dumps(page) + "\n" for page in pages))
    return path


def test_own_pages_teach_a_new_layout_and_change_nothing_else(tmp_path):
    pages = write_pages(tmp_path / "own.jsonl", map(roster, range(15)))
    result = tiny.command("conre", "learn", pages, "--alone", "--out", tmp_path / "models")
    assert result.exit_code == 0, result.output
    with Enricher(models=tmp_path / "models") as enricher:
        groups = enricher.enrich(roster(77)["content"], kind="page").document.identities
    assert [[m.value[:3] for m in group.members] for group in groups] == [
        ["oak", "yew"],
        ["elm", "fir"],
    ]
    old, new = (Bundle(folder).manifest for folder in (SHIPPED_REPOSITORY, tmp_path / "models"))
    changed = {name for name in old.files if old.files[name] != new.files[name]}
    assert changed == {"conre/1/model.onnx", "context/1/model.onnx"}
    assert new.pair_columns >= old.pair_columns
    assert new.word_lists == old.word_lists | lists_for_new("conre")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("not json", "line 2"),
        ('{"content": "x"}', "identifiers"),
        ('{"content": "", "identifiers": [{"type": "fax", "value": "1", "owner": 1}]}', "'fax'"),
        ("", "5 pages or more"),
    ],
)
def test_bad_pages_are_explained(tmp_path, line, message):
    tiny.write(tmp_path / "own.jsonl", f"{json.dumps(roster(1))}\n{line}\n")
    result = tiny.command("conre", "learn", tmp_path / "own.jsonl", "--out", tmp_path / "models")
    assert result.exit_code != 0
    assert message in result.stderr
    assert not (tmp_path / "models").exists()


def test_onion_addresses_can_be_labelled(tmp_path):
    onion = "zklycewkdo64v6wcggzzui64jwtyn37ycr6e44vzqb3yll7ojc567tyd.onion"
    page = {
        "content": f"Your files are encrypted. Our chat: http://{onion}/\nMail: desk@example.org",
        "identifiers": [
            {"type": "onion", "value": onion, "owner": "A"},
            {"type": "email", "value": "desk@example.org", "owner": "A"},
        ],
    }
    report = tiny.command("conre", "evaluate", write_pages(tmp_path / "own.jsonl", [page])).stdout
    assert re.search(r"all +P 100.0 +R 100.0 .* n 1 ", report)


def test_evaluate_reports_hard_pages_and_ransom_notes_apart(tmp_path):
    pages = write_pages(tmp_path / "own.jsonl", [roster(1), roster(2, hard=True), roster(3)])
    report = tiny.command("conre", "evaluate", pages).stdout
    assert dict(re.findall(r"(\w+) +P .* n (\d+)", report)) == {
        "all": "6",
        "ordinary": "4",
        "hard": "2",
    }
    recall, notes = re.search(r"recall ([\d.]+) .* of (\d+) notes", report).groups()
    assert float(recall) > 60
    assert int(notes) > 10
