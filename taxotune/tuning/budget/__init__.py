"""What runs next, and when to stop. It reads the records and the clock, and knows no Ray."""
