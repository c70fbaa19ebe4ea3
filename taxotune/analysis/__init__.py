"""What a sweep found, by category and by level, and its report. It only reads."""
