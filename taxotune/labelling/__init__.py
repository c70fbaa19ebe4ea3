"""Improving the data: wrong labels, what to label next, and whether it helped."""
