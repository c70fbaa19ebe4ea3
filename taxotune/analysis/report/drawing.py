"""One chart, as SVG that takes the page's colours and stays legible on a phone."""

import io
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, ParamSpec

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

P = ParamSpec("P")

# Matplotlib takes no CSS variables, so each stands as a colour of its own until the SVG is written.
_VARIABLES = ("ink", "blue", "orange", "green", "purple", "teal", "red", "brown", "grey")
_COLOURS = {f"#00000{number}": f"var(--{name})" for number, name in enumerate(_VARIABLES, start=1)}
INK, BLUE, ORANGE, *_, GREY = _COLOURS
_SERIES = list(_COLOURS)[1:-1]
_GLYPHS = {"o": "●", "s": "■", "D": "◆", "^": "▲", "v": "▼", "P": "✚"}
_OTHER_GLYPHS = {"*": "★", "x": "×", ".": "•", "-": "—", "--": "╌", ":": "┄"}
_STYLE: Any = {
    "svg.fonttype": "none",
    "font.size": 10,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.facecolor": "none",
    "figure.facecolor": "none",
    "xtick.minor.pad": 5,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": "black",
    "ytick.labelcolor": "black",
    "lines.markersize": 4,
}


class Chart(NamedTuple):
    title: str
    svg: Markup
    legend: list[tuple[str, str, str]]
    """A glyph, its colour and its meaning. It is set in the page, where it can wrap."""


def styled(draw: Callable[P, Chart]) -> Callable[P, Chart]:
    @wraps(draw)
    def with_style(*args: P.args, **kwargs: P.kwargs) -> Chart:
        with matplotlib.rc_context(_STYLE):
            return draw(*args, **kwargs)

    return with_style


def new_axes(x: str, y: str, height: float = 2.9) -> Axes:
    # Fixed margins, since a layout engine would draw each chart twice.
    margins = {"left": 0.17, "right": 0.95, "bottom": 0.5 / height, "top": 1 - 0.1 / height}
    axes = Figure(figsize=(4.2, height)).subplots(gridspec_kw=margins)
    axes.locator_params(nbins=5)
    axes.set(xlabel=x, ylabel=y)
    return axes


def series(index: int) -> dict[str, Any]:
    """A colour and a marker, so that lines differ by more than colour."""
    return {"color": _SERIES[index % len(_SERIES)], "marker": list(_GLYPHS)[index % len(_GLYPHS)]}


def logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    leading = "" if high > 100 * low else "25" if high > 4 * low else "23456789"
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:e}"[0] in leading else "")


def finished(axes: Axes, title: str) -> Chart:
    file = io.StringIO()
    # A page's titles differ, and so must the ids of its charts: a hidden one lends no shapes.
    with matplotlib.rc_context({"svg.hashsalt": title}):
        blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        axes.figure.savefig(file, format="svg", metadata=blank)  # type: ignore[union-attr]
    _, _, body = re.split(r"(<svg [^>]*>)", file.getvalue(), maxsplit=1)
    body = re.sub(r"<[^>]+>", lambda tag: _for_the_page(tag[0]), body)
    width, height = 72 * axes.figure.get_size_inches()  # type: ignore[union-attr]
    start = Markup('<svg viewBox="0 0 {:g} {:g}" role="img" aria-label="{}">')
    lines: list[Any] = axes.get_lines()
    legend = [
        (_glyph(line), _COLOURS[to_hex(line.get_color())], line.get_label())
        for line in lines
        if not line.get_label().startswith("_")
    ]
    return Chart(title, start.format(width, height, title) + Markup(body), legend)


def _for_the_page(tag: str) -> str:
    if tag.startswith("<g id="):
        return "<g>"
    return re.sub(r"#00000\d\b", lambda found: _COLOURS.get(found[0], found[0]), tag)


def _glyph(line: Any) -> str:
    glyphs = _GLYPHS | _OTHER_GLYPHS
    return glyphs.get(line.get_marker()) or glyphs[line.get_linestyle()]
