"""BERT-base doing NER alone, as most people run it. A program, so that its start can be timed.

It takes a model and a number of threads, reads a JSON list of texts, and prints the seconds of its
work. The Chinese model gets an untrained head, which costs the same.
"""

import json
import sys
import time

import torch
import transformers

LONGEST_POST, POSTS_PER_BATCH = 500, 16


def main(model: str, threads: str) -> None:
    torch.set_num_threads(int(threads))
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tagger = transformers.pipeline("ner", model, aggregation_strategy="simple", stride=32)
    texts = sorted(json.load(sys.stdin), key=len)
    started = time.perf_counter()
    # Short texts go in batches of like length. A long one fills its own 512-token windows.
    tagger(texts, batch_size=POSTS_PER_BATCH if len(texts[-1]) < LONGEST_POST else 1)
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main(*sys.argv[1:])
