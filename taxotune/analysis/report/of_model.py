"""The report of a model alone, such as one from `train`. It holds no texts, so rows are given."""

from dataclasses import replace
from typing import Any

from taxotune.analysis.configs import config_of_model
from taxotune.analysis.error_analysis import ErrorAnalysis
from taxotune.analysis.evaluation import unseen_corpus
from taxotune.analysis.report.errors_view import errors_view
from taxotune.analysis.report.first_screen import (
    Figure,
    FirstScreen,
    commands_for,
    score_figure,
    weak_spots,
)
from taxotune.analysis.report.models_view import abstention_section
from taxotune.analysis.report.page import Page
from taxotune.analysis.training_texts import Sources
from taxotune.datasets.reading import Source
from taxotune.inference.model import Model
from taxotune.inference.model_run import run_model
from taxotune.inference.predictor import Predictor
from taxotune.storage.folder import Folder, Location
from taxotune.storage.model_card import provenance_notes, sharing_notes, summary
from taxotune.storage.model_folder import read_manifest


def model_page(
    place: Location, data: Source | None, trained_on: Sources, options: dict[str, Any]
) -> Page:
    folder = Folder.at(place)
    manifest = read_manifest(folder)
    abstention = manifest.abstention
    figures = [Figure("Size", f"{sum(folder.sizes().values()) / 1e6:,.1f} MB", "")]
    if abstention:
        right = abstention.whole[1]
        caption = f"All labels right, on {len(right):,} rows that also set its thresholds."
        figures.insert(0, Figure("Validation accuracy", f"{right.mean():.3f}", caption))
    retrain = "taxotune train config.yaml --data texts.csv --out retrained"
    screen = FirstScreen(
        heading=f"A model of {' and '.join(member.family for member in manifest.members)}",
        figures=figures,
        why="",
        remarks=sharing_notes(manifest),
        weak_spots=[],
        advice=[
            "To see its errors, run taxotune report with --data, a labelled file of new texts."
        ],
        commands=commands_for(folder, manifest) | {"Retrain, with the config below": retrain},
        config=config_of_model(manifest),
    )
    views = {"models": [abstention_section(abstention)]} if abstention else {}
    page = Page(
        about=summary(manifest),
        first_screen=screen,
        views=views,
        warnings=provenance_notes(manifest),
    )
    if data is None:
        return page

    model = Model(Predictor.load(folder))
    corpus, unseen = unseen_corpus(place, model, data, options, trained_on, include_seen=False)
    run = run_model(
        model.predictor, corpus.rows, label_map=corpus.label_map, with_probabilities=True
    )
    probabilities = run.predictions.probabilities
    if probabilities is None and run.known_labels.nodes == manifest.task.taxonomy.nodes:
        assert run.probabilities is not None
        probabilities = run.probabilities[:, : len(run.known_labels)]
    analysis = ErrorAnalysis(run.predictions, corpus.rows, probabilities)
    about = f"On the {len(corpus.rows):,} rows given."
    scores = [
        score_figure(name, run.predictions.estimate(name), about)
        for name in ("micro_f1", "macro_f1")
    ]
    advice = [
        "To look for a better model, run taxotune sweep. taxotune compare then tests the two."
    ]
    return replace(
        page,
        first_screen=replace(
            screen, figures=scores + figures, weak_spots=weak_spots(analysis), advice=advice
        ),
        warnings=page.warnings + unseen.notes,
        notes=corpus.notes,
        errors=errors_view({"given": analysis}, manifest.task),
        all_errors="taxotune predict labels every row.",
    )
