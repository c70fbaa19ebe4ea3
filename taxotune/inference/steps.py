"""Long work in steps, between which whoever asked for it can call it off."""

from collections.abc import Callable, Iterator, Sequence

from taxotune.datasets.rows import Row

Checkpoint = Callable[[], None]
"""Called before each step. It raises to end the work."""

# A second or two for an encoder on a CPU.
_CHARACTERS_IN_A_STEP = 20_000


def carry_on() -> None:
    """The checkpoint of work that nobody calls off."""


def characters_in(rows: Sequence[Row]) -> int:
    return sum(len(cell) for row in rows for cell in (row.text, *row.metadata))


def in_steps(rows: Sequence[Row], checkpoint: Checkpoint) -> Iterator[Sequence[Row]]:
    start = characters = 0
    for end, row in enumerate(rows, start=1):
        characters += characters_in([row])
        if characters >= _CHARACTERS_IN_A_STEP or end == len(rows):
            checkpoint()
            yield rows[start:end]
            start, characters = end, 0
