data: train.csv
test: test.csv
levels: [stage, category]
budget: 150s
families: [svm, kernel, bert-attention]
encoder: sentence-transformers/all-MiniLM-L6-v2
folds: 3
