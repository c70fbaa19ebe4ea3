"""Write a made-up catalogue: short titles under three levels of labels.

Usage: python -m benchmarks.synthetic FOLDER [SHARE]
A share of 1 gives 1,000,000 rows and 100,000 labels, and 10,000 more rows to test on. Every label
has a few words of its own from one shared vocabulary, and common labels are far commoner than rare.
"""

import csv
import sys
from pathlib import Path

import numpy as np

SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aeiou"]
TEST_ROWS = 10_000


def write(folder, share):
    random, rows, leaves = np.random.default_rng(0), round(1e6 * share), round(1e5 * share)
    words = np.array(["".join(random.choice(SYLLABLES, 3)) for _ in range(leaves + 5000)])
    middles, tops = max(leaves // 50, 4), max(round(leaves**0.5 / 6), 2)
    middle_of, top_of = random.integers(middles, size=leaves), random.integers(tops, size=middles)
    own_words = [random.integers(len(words), size=(n, 6)) for n in (tops, middles, leaves)]
    popularity = 1 / np.arange(10, leaves + 10) ** 0.8
    drawn = random.choice(leaves, rows - leaves + TEST_ROWS, p=popularity / popularity.sum())
    training = random.permutation(np.append(np.arange(leaves), drawn[TEST_ROWS:]))
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, leaf in {"train": training, "test": drawn[:TEST_ROWS]}.items():
        path = [top_of[middle_of[leaf]], middle_of[leaf], leaf]
        cues = [
            own[node[:, None], random.integers(6, size=(len(leaf), count))]
            for own, node, count in zip(own_words, path, (1, 2, 2), strict=True)
        ]
        tokens = np.hstack([*cues, random.zipf(1.3, (len(leaf), 4)) % len(words)])
        # A quarter of the words are any word at all.
        anywhere = random.integers(len(words), size=tokens.shape)
        tokens = random.permuted(
            np.where(random.random(tokens.shape) < 0.25, anywhere, tokens), axis=1
        )
        with open(Path(folder, f"{name}.csv"), "w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["text", "label"])
            for text, (top, middle, end) in zip(
                words[tokens].tolist(), zip(*path, strict=True), strict=True
            ):
                writer.writerow([" ".join(text), f"T{top} > M{middle} > L{end}"])


if __name__ == "__main__":
    write(sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 1)
