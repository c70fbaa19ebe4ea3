"""When two names or two texts count as the same."""

import unicodedata


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def match_key(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing, or how accents are encoded."""
    return " ".join(tidy(text).casefold().split())
