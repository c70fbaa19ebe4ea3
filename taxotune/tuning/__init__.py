"""How trials are run: spec, budget, searcher, scheduler, starting Ray."""
