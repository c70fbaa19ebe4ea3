"""The attention percentile n, chosen on texts that the model did not train on.

python examples/analysis/choose_n.py RUN/models/bert-attention TEXTS
"""

import sys

from taxotune import analysis

choice = analysis.attention_percentile(sys.argv[1], sys.argv[2], grid=range(5, 100, 5))
curve = choice.curve[["n", "share", "faithfulness", "random_faithfulness", "standard_error"]]
print(curve.round(3).to_string(index=False))
verdict = "better" if choice.beats_random else "no better"
print(f"n = {choice.n}, which marks words {verdict} than chance would.")
