"""Learns starting configs from table.csv, and writes them into the product.

Usage: python -m benchmarks.starts
It prints how far below the family's best config they end, on a set that they were not learnt on.
"""

import json

import numpy as np

from benchmarks.table import CONFIGS, read_table
from taxotune.search_spaces.portfolio import STARTS_FILE

# The other families start from settings that follow from the encoder and the data.
LEARNT = ("svm", "ridge", "logistic", "knn", "forest", "mlp", "embedding")
MOST_STARTS, LEAST_GAIN = 3, 0.001
# A config that takes twice as long has to score this much more.
PRICE_OF_DOUBLING = 0.002


def regrets(table, family):
    """Sets by configs."""
    scores = np.array([[r["scores"][-1] for r in s[family]] for s in table.values() if family in s])
    return scores.max(axis=1, keepdims=True) - scores


def portfolio(table, family):
    """Greedily, the config that most lowers the mean regret of the best one so far."""
    behind = regrets(table, family)
    seconds = [[r["seconds"][-1] + 0.3 for r in s[family]] for s in table.values() if family in s]
    price = PRICE_OF_DOUBLING * np.log2(seconds).mean(axis=0)
    chosen, least = [], np.ones((len(behind), 1))
    while len(chosen) < MOST_STARTS:
        gains = (least - np.minimum(least, behind)).mean(axis=0)
        if gains[best := int(np.argmax(gains - price))] < LEAST_GAIN:
            break
        chosen.append(best)
        least = np.minimum(least, behind[:, [best]])
    return chosen


def without(table, name):
    return {other: families for other, families in table.items() if other != name}


def main():
    table, starts = read_table(), {}
    for family in LEARNT:
        starts[family] = [CONFIGS[family][index] for index in portfolio(table, family)]
        figures = []
        for name in (name for name in table if family in table[name]):
            (behind,) = regrets({name: table[name]}, family)
            chosen = portfolio(without(table, name), family)
            figures.append([behind[0], behind[1:].mean(), behind[chosen[0]], behind[chosen].min()])
        print(f"| `{family}` | {' | '.join(f'{100 * x:.1f}' for x in np.mean(figures, axis=0))} |")
    STARTS_FILE.write_text(json.dumps(starts, indent=1) + "\n")


if __name__ == "__main__":
    main()
