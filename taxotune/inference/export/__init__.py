"""Making a model that needs no torch."""
