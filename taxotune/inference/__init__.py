"""A finished model: read texts, predict, abstain, explain, export, serve. It knows no sweep."""
