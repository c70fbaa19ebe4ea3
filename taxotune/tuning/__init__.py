"""How trials are run: settings, budget, searcher, scheduler, starting Ray."""
