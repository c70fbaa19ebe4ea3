"""A sweep's progress: a live leaderboard on a terminal, plain lines in a pipe."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from taxotune.analysis.status import Status

_SECONDS_BETWEEN_LINES = 30


def clock_text(seconds: float) -> str:
    hours, rest = divmod(max(0, round(seconds)), 3600)
    return f"{hours}:{rest // 60:02}:{rest % 60:02}" if hours else f"{rest // 60}:{rest % 60:02}"


def plain_table(*titles: str) -> Table:
    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(titles):
        table.add_column(title, justify="right" if index else "left", overflow="fold")
    return table


def headline(status: Status) -> str:
    done = f"{status.trials_done} of " if status.trials_wanted else ""
    count = status.trials_wanted or status.trials_done
    parts = [f"{done}{count} trial{'s' * (count != 1)} in {clock_text(status.elapsed)}"]
    if status.budget and status.state == "running":
        parts.append(f"{clock_text(status.budget - status.elapsed)} left")
    if status.gpu_use:
        parts.append(status.gpu_use)
    if status.finishing:
        parts.append(f"finalizing {', '.join(status.finishing)}")
    return f"{status.state.capitalize()}: {', '.join(parts)}"


def status_view(status: Status) -> Group:
    table = plain_table("family", status.metric, "complete", "pruned", "failed", "running", "time")
    for one in status.families:
        counts = (str(count or "") for count in (one.complete, one.pruned, one.failed, one.running))
        score = "" if one.score is None else f"{one.score:.3f}"
        table.add_row(one.family, score, *counts, clock_text(one.seconds))
    if status.baseline is not None:
        table.add_row("untuned baseline", f"{status.baseline:.3f}", style="dim")
    return Group(Text(headline(status), style="bold"), table)


@contextmanager
def showing_progress(console: Console) -> Iterator[Callable[[Status], None]]:
    notes_shown = 0
    last_line = 0.0
    best: dict[str, float | None] = {}

    def watch(status: Status) -> None:
        nonlocal notes_shown, last_line
        for note in status.notes[notes_shown:]:
            console.print(note)
        notes_shown = len(status.notes)
        if console.is_terminal:
            live.update(status_view(status), refresh=True)
            return
        news = [one for one in status.families if one.score != best.get(one.family)]
        best.update({one.family: one.score for one in news})
        if news or status.elapsed - last_line >= _SECONDS_BETWEEN_LINES:
            gains = "".join(f"; {one.family} reaches {one.score:.3f}" for one in news)
            console.print(headline(status) + gains)
            last_line = status.elapsed

    with Live(console=console, auto_refresh=False, transient=True, redirect_stderr=False) as live:
        yield watch
