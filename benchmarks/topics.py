"""The baseline for topics: character TF-IDF with a linear SVM for each topic, on tags-zh."""

from pathlib import Path

import click
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from threatweave_training.datasets.catalogue import load_corpus
from threatweave_training.datasets.examples import Split
from threatweave_training.scores import Counts
from threatweave_training.terminal import print_scores


@click.command(help=__doc__)
@click.option("--data-dir", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--split", type=click.Choice(["dev", "test"]), default="test")
def main(data_dir: Path, split: Split) -> None:
    def titles(part: Split) -> tuple[list[str], list[set[str]]]:
        rows = load_corpus("tags-zh", part, data_dir)
        topics = [{t for own in row.labels or () for t in (own, own.split(".")[0])} for row in rows]
        return [row.text for row in rows], topics

    texts, topics = titles("train")
    columns = MultiLabelBinarizer()
    model = make_pipeline(
        TfidfVectorizer(analyzer="char", ngram_range=(1, 3), min_df=2, sublinear_tf=True),
        OneVsRestClassifier(LinearSVC(random_state=0)),
    ).fit(texts, columns.fit_transform(topics))

    def counts(part: Split, threshold: float) -> list[Counts]:
        texts, wanted = titles(part)
        found = columns.inverse_transform(model.decision_function(texts) > threshold)
        return list(map(Counts.of, map(set, found), wanted))

    best = max(np.arange(-0.8, 0.2, 0.1), key=lambda cut: sum(counts("dev", cut), Counts()).f1)
    print_scores("tags-zh", {"margin 0": counts(split, 0), "margin from dev": counts(split, best)})


if __name__ == "__main__":
    main()
