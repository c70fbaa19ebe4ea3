"""The `shortlist` family, whose time and memory do not grow with rows times labels."""
