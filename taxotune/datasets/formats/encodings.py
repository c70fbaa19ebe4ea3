"""From bytes to text. Where the encoding is in doubt, the file is refused."""

import codecs

from taxotune.datasets.limits import check_table_size
from taxotune.errors import InputError

_BINARY_OR_WIDE = (b"%PDF-", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
"""How such files begin. Nearly all of them have a zero byte too."""
# An accent or two fit many code pages about as well, and Windows' Western one is the commonest.
_CLOSE = 0.3
# Letters for each bad byte. In Chinese or Japanese code pages, some pairs of bytes pass by chance.
_SURELY_UTF_8 = 8
_BLOCK_BYTES = 1 << 24


def encoding_of(
    data: bytes, name: str, given: str | None = None, first_line: int = 1
) -> str | None:
    """`None` for what is not text. Valid Unicode is no accident, so it wins over `given`."""
    try:
        b"a".decode(given or "utf-8", "ignore")
    except LookupError:
        raise InputError(f"Unknown --encoding {given!r}. Try utf-8 or cp1252.") from None
    if data.startswith(_BINARY_OR_WIDE) or b"\0" in data:
        guess = _guess(data)
        if guess is None or guess.startswith("utf"):
            # Without its byte-order mark, UTF-16 can pass for no text at all.
            return guess or (given if given and given.lower().startswith("utf") else None)
    if data.isascii():
        # As is ISO-2022, whose letters are escapes.
        return given if given and b"\x1b" in data else "utf-8"
    bad_bytes = len(data)
    letters = 0
    # In blocks, since one emoji makes a whole string take four bytes a character.
    blocks = (data[at : at + _BLOCK_BYTES] for at in range(0, len(data), _BLOCK_BYTES))
    for readable in codecs.iterdecode(blocks, "utf-8", "ignore"):
        bad_bytes -= len(readable.encode())
        letters += len(readable) - len(readable.encode("ascii", "ignore"))
    # With a few bad bytes it is still UTF-8, and `decode` names their line.
    if not bad_bytes or letters >= bad_bytes * (_SURELY_UTF_8 if given else 1):
        return "utf-8"
    if given:
        return given
    # Lines of ASCII would outweigh the few that tell one code page from another.
    guess = _guess(b"\n".join(line for line in data.splitlines() if not line.isascii()))
    if guess in ("cp1252", None):
        return guess
    line = next(n for n, one in enumerate(data.splitlines(), first_line) if not one.isascii())
    raise InputError(
        f"{name}, line {line}: this is not UTF-8 text, and may be {guess}. Name the encoding, as "
        f"in --encoding {guess}, or save the file as UTF-8."
    )


def _guess(data: bytes) -> str | None:
    # Slow to import, and most files have no use for it.
    import chardet

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect_all(
        data, ignore_threshold=True, encoding_era=era, prefer_superset=True, compat_names=False
    )
    rivals = [one for one in found if one["confidence"] >= _CLOSE * found[0]["confidence"]]
    return "cp1252" if any(one["encoding"] == "cp1252" for one in rivals) else found[0]["encoding"]


def guess_notes(encoding: str | None, given: str | None) -> list[str]:
    is_a_guess = encoding == "cp1252" and not given
    return ["Read as cp1252; if letters look wrong, set --encoding."] if is_a_guess else []


def decode(data: bytes, name: str, encoding: str | None) -> str:
    if encoding is None:
        raise _not_text(name)
    try:
        text = _without_marks(data.decode(encoding))
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise undecodable(name, line, encoding) from None
    check_table_size(max(text.count("\n"), text.count("\r")), 1, name)
    return text


def decode_start(data: bytes, name: str, encoding: str | None) -> str:
    """Skips bad bytes, since the start of a file may end within a character."""
    if encoding is None:
        raise _not_text(name)
    return _without_marks(data.decode(encoding, "ignore"))


def _without_marks(text: str) -> str:
    """Files that are joined end to end each begin with a byte-order mark."""
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n")


def _not_text(name: str) -> InputError:
    return InputError(f"{name} is not a text file. Save it as CSV, .xlsx, Parquet or JSON.")


def undecodable(name: str, line: int, encoding: str) -> InputError:
    return InputError(
        f"{name}, line {line}: this is not {encoding} text. "
        "Name the encoding with --encoding, or save the file as UTF-8."
    )
