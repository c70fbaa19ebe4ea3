"""Families in torch: body x pooler x head, with one training loop."""
