"""TF-IDF features, and the families on them: linear models, nearest neighbours and a forest."""
