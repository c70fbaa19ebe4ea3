"""Systems from the papers, which only a preset or `--families` asks for."""
