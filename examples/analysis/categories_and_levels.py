"""Results by level, and the weakest categories of the best family, with 95% intervals.

python examples/analysis/categories_and_levels.py RUN [validation|test]
"""

import sys

from taxotune import analysis

run = sys.argv[1]
rows = sys.argv[2] if len(sys.argv) > 2 else "validation"
levels = analysis.per_level(run, rows)
print(levels.round(3).to_string(index=False))

best = levels["family"].iloc[0]
categories = analysis.per_category(run, rows).query("family == @best and support > 0")
# By the upper end, so that a category is weak for sure and not for lack of texts.
weakest = categories.nsmallest(10, "high")
print(f"\nThe weakest categories of {best}:")
print(weakest.drop(columns="family").round(3).to_string(index=False))
