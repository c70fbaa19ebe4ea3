"""Making and improving labels: from names or a teacher, label errors, and active learning."""
