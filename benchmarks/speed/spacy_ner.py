"""spaCy's en_core_web_sm doing NER alone. A program, since spaCy may have a Python of its own.

It reads a JSON object of names and their texts for warming up and for timing, and prints each
name's CPU seconds.
"""

import json
import sys
import time
from collections import deque

import spacy

LONGEST_POST, POSTS_PER_BATCH = 500, 256


def main() -> None:
    tagger, taken = spacy.load("en_core_web_sm", enable=["ner"]), {}
    for name, (warm_up, texts) in json.load(sys.stdin).items():
        # Batches make short texts faster, and long ones slower.
        size = POSTS_PER_BATCH if max(map(len, texts)) < LONGEST_POST else 1
        deque(tagger.pipe(warm_up, batch_size=size), maxlen=0)
        started = time.process_time()
        deque(tagger.pipe(texts, batch_size=size), maxlen=0)
        taken[name] = time.process_time() - started
    print(json.dumps(taken))


if __name__ == "__main__":
    main()
