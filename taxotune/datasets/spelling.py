"""When two names or two texts count as the same, and how long a text is."""

import re
import unicodedata

_CHINESE_OR_JAPANESE = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f]")
_THAI_AND_KIN = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{1,4}")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def match_key(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing, or how accents are encoded."""
    return " ".join(tidy(text).casefold().split())


def label_key(name: str) -> str:
    """Equal for labels that differ only in letter case, or as 1 and 1.0 do."""
    whole = _WHOLE_NUMBER.fullmatch(name)
    return whole[1] if whole else name.casefold()


def twin_key(name: str) -> str:
    """Equal for labels that differ by no more than a slip in typing."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\u200b", "")
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", plain.rstrip(".,;:!。、").strip(" \"'"))


def count_words(text: str) -> int:
    """Where a script has no spaces, a word is taken to be one character, or four letters."""
    rest, characters = _CHINESE_OR_JAPANESE.subn(" ", text)
    rest, runs = _THAI_AND_KIN.subn(" ", rest)
    if not characters + runs:
        return len(text.split())
    return characters + runs + sum(any(map(str.isalnum, word)) for word in rest.split())
