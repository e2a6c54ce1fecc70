"""A tiny encoder, corpora and recipe, in their upstream formats."""

import json
import re
import shutil
import string

import torch
from click.testing import CliRunner
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AlbertConfig, AutoModel, BertConfig, PreTrainedTokenizerFast

from threatweave_training.cli import main
from threatweave_training.datasets.examples import OWN_DATA

SENTENCES = [
    ("Zorb/B-MALWARE sent phishing mail to Peru/B-LOC .", "T1566/001"),
    ("Blue/B-GROUP Owl/I-GROUP ran a script .", "T1059"),
    ("Nothing else happened .", None),
]
CHINESE = [
    ("甲/B-{a} 乙/I-{a} 在 美/B-{b}", "在 丙 甲/B-{a} 乙/I-{a}"),
    ("丙 在 美/B-{b}", "美/B-{b} 在 丙"),
]
RECIPE = """
[encoder]
pretrained = "{folder}/encoder"
layers = 1
vocabulary_size = 300
[[taggers]]
name = "threat"
recurrent = "bilstm"
width = 16
types = ["threat_actor", "malware", "location"]
dev = ["annoctr"]
[[taggers]]
name = "sensitive"
recurrent = "bigru"
width = 8
types = ["sensitive.name"]
[classifier]
width = 16
filters = 16
kernels = [1, 2]
min_examples = 1
dev = ["annoctr-reports"]
[keywords]
sources.annoctr = { passes = 2 }
[linker]
width = 8
renderings = 1
epochs = 2
learning_rate = 1e-2
pages = "{folder}/pages"
[schedule]
seed = 1
batch_tokens = 96
[[stages]]
encoder_learning_rate = 5e-3
head_learning_rate = 2e-2
sources.annoctr = { passes = 120 }
sources.attack-procedures = { passes = 2, swap_names = 0.5 }
[[stages]]
feed_forward = 24
encoder_learning_rate = 1e-3
head_learning_rate = 5e-3
open_types = { cost = 1 }
sources.annoctr = { passes = 20 }
sources.attack-procedures = { passes = 2 }
[[stages]]
head_learning_rate = 1e-3
sources.annoctr = { passes = 30 }
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def write_encoder(folder, config=BertConfig, word_pieces=False):
    words = sorted({word.partition("/")[0] for line, _ in SENTENCES for word in line.split()})
    specials = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>"}
    pieces = [*specials.values(), "▁", *string.ascii_letters, *string.punctuation, *"甲乙丙在美"]
    if word_pieces:
        numbers = {piece: n for n, piece in enumerate(dict.fromkeys([*words, *pieces]))}
        tokenizer = Tokenizer(models.WordPiece(numbers, unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    else:
        pieces += [f"▁{word}" for word in words]
        tokenizer = Tokenizer(models.Unigram([(piece, -5.0) for piece in pieces], 3, False))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    named = {f"{role}_token": piece for role, piece in specials.items()}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **named).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    sizes |= {"vocab_size": tokenizer.get_vocab_size(), "num_hidden_layers": 4}
    AutoModel.from_config(config(initializer_range=0.1, **sizes)).save_pretrained(folder)


def write_chinese(paths, **tags):
    """`paths` has the files of the train, dev and test splits."""
    train, other = zip(*CHINESE, strict=True)
    for path, lines in zip(paths, (train, other, other), strict=True):
        rows = ([word.format(**tags).partition("/") for word in line.split()] for line in lines)
        write(path, "\n".join("".join(f"{w} {tag or 'O'}\n" for w, _, tag in row) for row in rows))


def cdtier_row(sentence, head, relation, tail):
    return {"token": list(sentence), "h": {"name": head}, "t": {"name": tail}, "relation": relation}


def write_ctinexus(folder, text, entities, stated, implied=()):
    keys = ("entity_name", "entity_type", "mentions")
    passage = {
        "text": text,
        "entities": [dict(zip(keys, entity, strict=True)) for entity in entities],
        "explicit_triplets": [{"subject": a, "object": b} for a, b in stated],
        "implicit_triplets": [
            {"subject": {"entity_text": a}, "object": {"entity_text": b}} for a, b in implied
        ],
    }
    write(folder / "ctinexus/data/annotation/passage.json", json.dumps(passage))


def write_tram(folder):
    phishing, script = (" ".join(re.sub(r"/\S+", "", line).split()) for line, _ in SENTENCES[:2])
    report = {
        "signal": f"{phishing}\n{script}",
        "asets": [
            {"type": "Phishing (T1566)", "annots": [[0, 4]]},
            {"type": "Scripts (T1059)", "annots": [[len(phishing) + 1, len(phishing) + 5]]},
        ],
    }
    for number in range(40):
        write(folder / f"data/training/tram2_data/mjson_files/{number}.mjson", json.dumps(report))


def write_annoctr(folder):
    bio, lines, links = "<DOCSTART>\tO\tO\n\n", [], []
    for sentence, technique in SENTENCES:
        tokens = [word.partition("/") for word in sentence.split()]
        bio += "".join(f"{word}\tO\t{tag or 'O'}\n" for word, _, tag in tokens) + "\n"
        lines.append(" ".join(word for word, _, _ in tokens).replace(" .", "."))
        if technique:
            link = {"label_link": f"https://attack.mitre.org/techniques/{technique}"}
            link |= {"mention": lines[-1], "_context_left": "", "_context_right": ""}
            links.append(json.dumps(link | {"document": "report"}))
    write(folder / "all/text/report.txt", "\n".join(lines))
    write(folder / "all/linking_mitre_only/report.json", "\n".join(links))
    for split in ("train", "dev", "test"):
        write(folder / f"ner_bio/{split}.bio", bio)
        write(folder / f"linking_mitre_only/{split}.jsonl", "\n".join(links))


def write_attack(folder):
    def entry(kind, attack_id, name, **more):
        references = [{"external_id": attack_id}]
        return {
            "type": kind,
            "id": attack_id,
            "name": name,
            "external_references": references,
        } | more

    def link(kind, source, target, **more):
        ends = {"source_ref": source, "target_ref": target}
        return {"type": "relationship", "id": kind, "relationship_type": kind} | ends | more

    technique = {"kill_chain_phases": [{"phase_name": "execution"}], "description": "It runs."}
    procedure = "[Zap](https://attack.mitre.org/software/S0001) ran <code>sh</code>.(Citation: A)"
    objects = [
        *(entry("attack-pattern", n, n, **technique) for n in ("T1059", "T1566", "T1566.001")),
        entry("attack-pattern", "T1193", "Old", revoked=True),
        entry("malware", "S0001", "Zap"),
        link("revoked-by", "T1193", "T1566.001"),
        link("uses", "S0001", "T1059", description=procedure),
    ]
    write(folder / "enterprise-attack/enterprise-attack.json", json.dumps({"objects": objects}))


def write_all(folder):
    write_encoder(folder / "encoder")
    write_encoder(folder / "albert", AlbertConfig)
    write_encoder(folder / "word_pieces", word_pieces=True)
    splits, data = ("train", "dev", "test"), folder / "data"
    write_chinese([data / f"nd-ner/ND-NER_flat/{s}_bio.txt" for s in splits], a="SHIP", b="O")
    entities = data / "security-ner-zh/data_labeled/lzy/entity"
    write_chinese([entities / f"{split}.txt" for split in splits], a="SW", b="LOC")
    write_tram(data / "tram")
    write_annoctr(folder / "data/annoctr/AnnoCTR")
    write_attack(folder / "data/attack")
    (folder / "pages").mkdir()
    for name in ("en_market_01.txt", "en_community_01.txt"):
        shutil.copy(OWN_DATA / "pages" / name, folder / "pages")
    write(folder / "tiny.toml", RECIPE.replace("{folder}", str(folder)))
