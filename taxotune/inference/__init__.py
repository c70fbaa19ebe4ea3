"""A finished model: load, predict, abstain, explain, export, serve. It knows no sweep."""
