"""GermEval 2019 systems on word vectors, which only a preset or `--families` asks for."""
