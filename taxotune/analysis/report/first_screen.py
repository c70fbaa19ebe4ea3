"""The top of the report: what to ship and why, how sure that is, and what to do next."""

from dataclasses import dataclass
from shlex import quote
from typing import NamedTuple

from taxotune.analysis.configs import config_of
from taxotune.analysis.error_analysis import NO_LABEL, ErrorAnalysis
from taxotune.analysis.results import Results
from taxotune.classifiers.families import BUILT_IN
from taxotune.datasets.formats.table import counted
from taxotune.datasets.taxonomy import display
from taxotune.metrics.bootstrap import Estimate
from taxotune.storage.folder import Folder
from taxotune.storage.model_folder import Manifest
from taxotune.storage.records import BASELINE

_WEAKEST = 4


class Figure(NamedTuple):
    name: str
    value: str
    caption: str


class WeakSpot(NamedTuple):
    column: int
    name: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class FirstScreen:
    heading: str
    figures: list[Figure]
    why: str
    remarks: list[str]
    weak_spots: list[WeakSpot]
    advice: list[str]
    commands: dict[str, str]
    config: str


def of_sweep(results: Results) -> FirstScreen:
    shipped = results.shipped
    assert shipped is not None and results.leaderboard.shipment is not None
    sweep = results.sweep
    folder = quote(str(sweep.folder))
    retrain = f"taxotune best {folder} > config.yaml\ntaxotune train config.yaml --out retrained"
    name = results.winner
    if shipped.name == BASELINE:
        name = f"the baseline, which is {results.baseline_method} with no tuning"
    return FirstScreen(
        heading=f"{'Ship' if results.progress.state == 'finished' else 'Best so far:'} {name}",
        figures=_figures(results),
        why=f"{_why(results)} {results.leaderboard.shipment.reason}".strip(),
        remarks=results.remarks(),
        weak_spots=weak_spots(results.errors["validation"]),
        advice=results.advice(),
        commands=commands_for(sweep.shipped_model, shipped.manifest) | {"Retrain": retrain},
        config=config_of(sweep, shipped.manifest, shipped.score.value, str(sweep.folder)),
    )


def score_figure(name: str, score: Estimate, about: str) -> Figure:
    low, high = score.interval
    return Figure(name, f"{score.value:.3f}", f"95% interval {low:.3f} to {high:.3f}. {about}")


def _figures(results: Results) -> list[Figure]:
    shipped = results.shipped
    assert shipped is not None
    data = results.sweep.data
    about = f"These {len(data.validation_rows):,} rows chose it, so this is optimistic."
    figures = [score_figure(f"Validation {results.metric}", shipped.score, about)]
    if test := shipped.test_score:
        about = f"These {len(data.unseen_test_places):,} rows chose nothing."
        figures.append(score_figure(f"Test {results.metric}", test, about))
    baseline = results.leaderboard.by_name.get(BASELINE)
    if baseline and baseline is not shipped:
        gain = shipped.score.minus(baseline.score)
        low, high = (100 * end for end in gain.interval)
        tie = ", a tie" if shipped.score.ties_with(baseline.score) else ""
        caption = f"{low:+.1f} to {high:+.1f} in validation{tie}. It is {results.baseline_method}."
        figures.append(Figure("Over the baseline", f"{100 * gain.value:+.1f} points", caption))
    seconds = shipped.seconds_per_text
    speed = f"It labels {1 / seconds:,.0f} texts a second." if seconds else "It is not timed yet."
    return [*figures, Figure("Size", f"{shipped.size / 1e6:,.1f} MB", speed)]


def _why(results: Results) -> str:
    shipped = results.shipped
    assert shipped is not None
    others = [one for one in results.leaderboard.by_name.values() if one is not shipped]
    if not others:
        return "It is the only model that has run to its end."
    rival = max(others, key=lambda one: one.score.value)
    gap = 100 * (shipped.score.value - rival.score.value)
    noise = "within" if shipped.score.ties_with(rival.score) else "beyond"
    if gap < 0:
        return f"In validation it is {-gap:.1f} points behind {rival.name}, {noise} noise."
    return (
        f"It has the best validation score of {len(others) + 1} models, {gap:.1f} points ahead of "
        f"{rival.name}, which is {noise} noise."
    )


def weak_spots(analysis: ErrorAnalysis) -> list[WeakSpot]:
    nodes = analysis.predictions.taxonomy.nodes
    spots = []
    for column, row in analysis.weakest(_WEAKEST).iterrows():
        detail = f"F1 {row['f1']:.2f} on {counted(row['support'], 'text')}"
        pairs = analysis.confusions.items()
        taken = {other: n for (given, other), n in pairs if given == column and other != NO_LABEL}
        if taken:
            other = max(taken, key=taken.__getitem__)
            detail += f", {taken[other]:,} taken for {display(nodes[other])}"
        spots.append(WeakSpot(column, row["category"], detail))
    return spots


def commands_for(model: Folder, manifest: Manifest) -> dict[str, str]:
    place = quote(str(model))
    commands = {
        "Predict": f"taxotune predict {place} texts.csv --out predictions.csv",
        "Serve": f"taxotune serve {place}",
    }
    # Reading results must not need the package of a family from outside.
    families = [BUILT_IN.get(member.family) for member in manifest.members]
    if all(family and family.exports for family in families) and not manifest.members[0].exported:
        commands["Export"] = f"taxotune export {place} --out exported"
    return commands
