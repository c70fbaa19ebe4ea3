data: train.csv
test: test.csv
levels: [stage, category]
budget: 5m
families: [svm, logistic, embedding, bert-attention]
encoder: sentence-transformers/all-MiniLM-L6-v2
folds: 3
