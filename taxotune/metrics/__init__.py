"""Arrays in, arrays out: metrics, decoding, choosing words from weights."""
