"""How near-duplicates are grouped: on real sets, on made-up variants, and at scale.

Usage: python -m benchmarks.near_duplicates                the groups in real sets, and the recall
       python -m benchmarks.near_duplicates --rows N       time and memory, beside exact grouping
       python -m benchmarks.near_duplicates --write FILE   BANKING77-10, each text four times
"""

import argparse
import csv
import random
import resource
import time

import numpy as np

from benchmarks.common import data, read_csv
from taxotune.datasets.duplicates import groups_of
from taxotune.datasets.spelling import match_key

SETS = ["banking77/train.csv", "atis/train.csv", "trec/train.csv", "snips/train.csv"]


def with_typo(text, chance):
    at = chance.randrange(max(1, len(text) - 1))
    swapped, letter = text[at : at + 2][::-1], chance.choice("etaoinshr")
    return text[:at] + chance.choice([swapped, swapped[:1], letter + swapped[:1]]) + text[at + 2 :]


def variants(text, chance):
    """The text, and the same with a ticket number, a prefix and a typo."""
    number = chance.randrange(1000, 99_999)
    numbered = chance.choice(["Ticket #{n}: {t}", "{t} (ref {n})", "[#{n}] {t}", "{t} INC-{n}"])
    prefix = chance.choice(["Re: ", "Fwd: ", "RE: Re: ", "Hi, "])
    return [text, numbered.format(n=number, t=text), prefix + text, with_typo(text, chance)]


def texts_of(name):
    return [row["text"] for row in read_csv(data(name))]


def show_groups():
    for name in SETS:
        texts, chance = texts_of(name), random.Random(0)
        sizes = np.bincount(groups_of(tuple(texts)))
        copies = len(texts) - len(set(map(match_key, texts)))
        repeated = groups_of(tuple(one for text in texts for one in variants(text, chance)))
        found = (repeated.reshape(-1, 4)[:, 1:] == repeated[::4, None]).mean(axis=0)
        print(
            f"{name}: {len(texts):,} rows in {len(sizes):,} groups, of which {np.sum(sizes > 1):,} "
            f"have several rows and the largest {sizes.max()}; {copies:,} exact copies. Found "
            f"{found[0]:.1%} of numbered variants, {found[1]:.1%} of prefixed, "
            f"{found[2]:.1%} of typos"
        )


def show_cost(rows):
    """Each text is two of GoEmotions' comments, and comes in four variants."""
    comments, chance = texts_of("goemotions/train.csv"), random.Random(0)
    originals = (" ".join(chance.sample(comments, 2)) for _ in range(rows // 4))
    texts = tuple(one for text in originals for one in variants(text, chance))
    memory, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    groups = groups_of(texts).max() + 1
    seconds = time.process_time() - started
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory) / 1e3
    started = time.process_time()
    set(map(match_key, texts))
    print(
        f"{len(texts):,} rows in {groups:,} groups: {seconds:.1f} s and {added:.0f} MB more, "
        f"{seconds / (time.process_time() - started):.0f} times the time of finding exact copies"
    )


def write_variants(file):
    chance = random.Random(0)
    with open(file, "w", newline="", encoding="utf-8") as out:
        writer = csv.writer(out)
        writer.writerow(["text", "label"])
        for row in read_csv(data("banking77/train_10.csv")):
            writer.writerows((text, row["label"]) for text in variants(row["text"], chance))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--rows", type=int)
    parser.add_argument("--write")
    given = parser.parse_args()
    if given.write:
        write_variants(given.write)
    elif given.rows:
        show_cost(given.rows)
    else:
        show_groups()
