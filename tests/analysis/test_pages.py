"""The report and the highlights, in a real browser."""

import re
import shlex
import shutil

import looks
import pandas as pd
import pytest
import toy
import yaml
from playwright.sync_api import expect

import taxotune
from taxotune.datasets.rows import Row
from taxotune.storage.folder import Folder
from taxotune.storage.model_folder import read_manifest
from taxotune.storage.sweep_folder import SweepFolder


@pytest.fixture
def report(swept, page):
    def visit(place=""):
        page.goto(f"{(swept.folder / 'report.html').as_uri()}#{place}")
        return page

    return visit


def test_the_first_screen_says_what_to_ship_and_its_commands_run(
    swept, page, tmp_path, monkeypatch
):
    folder = shutil.copytree(swept.folder, tmp_path / "it's here")
    taxotune.report(folder)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto((folder / "report.html").as_uri())
    assert page.inner_text("h1").startswith("Ship ")
    assert all(part in page.inner_text("#answer") for part in ("optimistic", "Test micro_f1"))
    assert "validation" in page.inner_text("#why")
    for part in ("#answer", "#weak h2", "#next h2", "#commands button >> nth=0"):
        expect(page.locator(part)).to_be_in_viewport()
    config = yaml.safe_load(page.locator("#config pre").text_content())
    assert config["params"] == yaml.safe_load(taxotune.best(folder))["params"]
    page.get_by_title("Copy: Predict").press("Enter")
    expect(page.get_by_title("Copy: Predict")).to_have_text("Copied")
    monkeypatch.chdir(tmp_path)
    toy.write_csv("texts.csv", toy.rows(6))
    toy.call(*shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:])
    assert len(toy.read_csv("predictions.csv")) == 6
    weakest = page.locator("#weak a").first.inner_text()
    page.locator("#weak a").first.click()
    expect(page.locator("#scope")).to_have_text(weakest)


def test_from_a_level_to_every_text_of_a_confusion_and_back(swept, report):
    page = report("view=errors")
    page.get_by_role("link", name="Level 1").press("Enter")
    expect(page.locator("#scope")).to_be_focused()
    assert not any(">" in name[3:] for name in looks.column(page, "categories"))
    page.locator("#categories").get_by_role("link", name="<b>billing").click()
    expect(page.locator("#scope")).to_have_text("<b>billing")
    page.locator("#categories").get_by_role("link", name="<b>billing > refund").click()
    expect(page.locator("#scope")).to_have_text("<b>billing > refund")
    given, predicted, texts = (
        page.locator("#confusions tbody tr").first.locator("td").all_inner_texts()
    )
    page.locator("#confusions tbody td:last-child a").first.click()
    expect(page.locator("#scope")).to_have_text(f"Given {given}, predicted {predicted}")
    errors = pd.read_csv(swept.folder / "tables/errors.csv").query("rows == 'validation'")
    shown = [int(cell.split()[0]) for cell in looks.column(page, "texts", 2)]
    assert len(shown) == int(texts.split()[0]) > 0
    first = errors.set_index("row").loc[shown[0]]
    assert looks.column(page, "texts")[0] == first["text"]
    assert SweepFolder.open(swept.folder).data.rows[shown[0] - 1].text == first["text"]
    for number, side in [(3, "label_scores"), (4, "predicted_scores")]:
        score = float(looks.column(page, "texts", number)[0].split()[-1])
        assert score == pytest.approx(first[side], abs=6e-4)
    page.go_back()
    expect(page.locator("#scope")).to_have_text("<b>billing > refund")


def test_a_filter_and_an_order_are_in_the_address(report):
    page = report("view=errors")
    find = page.get_by_label("Filter: Categories")
    find.fill(" <B>billing ")
    page.locator("#categories").get_by_role("button", name="support").press("Enter")
    page.locator("#categories").get_by_role("button", name="support").press("Enter")
    names = looks.column(page, "categories")
    assert names[0] == "<b>billing" and len(names) == 3
    page.get_by_role("link", name="Models").click()
    page.locator("#leaderboard").get_by_role("button", name="Texts a second").click()
    speeds = [int(cell.replace(",", "")) for cell in looks.column(page, "leaderboard", 9)]
    assert speeds == sorted(speeds) and len(speeds) >= 10
    page.go_back()
    page.go_back()
    for arrive in (lambda: None, page.reload):
        arrive()
        expect(find).to_have_value(" <B>billing ")
        assert looks.column(page, "categories") == names


def test_the_search_marks_the_winner_and_shows_the_evidence_for_n(swept, report):
    page = report("view=search")
    shipped = {m.trial for m in read_manifest(Folder.at(swept.folder / "model")).members} - {0}
    marked = page.locator("#trials .marked td:first-child").all_inner_texts()
    assert set(map(int, marked)) == shipped
    front = taxotune.analysis.pareto_front(swept.folder)
    page.goto(f"{page.url}&pareto-show=100")
    expect(page.locator("#pareto tbody tr")).to_have_count(len(front))
    assert front["score"].notna().all()
    titles = page.locator("figcaption").all_text_contents()
    assert {"Score against time", "Score against megabytes", "n against random words"} < set(titles)
    assert len(set(titles)) == len(titles)


@pytest.mark.slow
@pytest.mark.parametrize("view", ["summary", "errors", "models", "search", "words"])
def test_each_view_is_accessible_and_fits_a_phone(report, view):
    page = report(f"view={view}")
    expect(page.locator(f"[data-view={view}]")).to_be_visible()
    looks.check(page)


def test_a_model_from_train_has_a_report_with_and_without_rows(tmp_path, page):
    training = toy.write_csv(tmp_path / "d.csv", toy.rows())
    taxotune.train({"family": "ridge", "data": str(training)}, tmp_path / "model")
    assert "model-report.html" in toy.call("report", tmp_path / "model").stdout
    page.goto((tmp_path / "model-report.html").as_uri())
    assert page.locator(".tabs a").all_inner_texts() == ["Summary", "Models"]
    config = yaml.safe_load(page.locator("#config pre").text_content())
    again = taxotune.train(config, tmp_path / "again", data=training)
    assert again.predict(["refund"]) == taxotune.predict(tmp_path / "model", ["refund"])
    markup = "</script><img src=x onerror=alert(1)> my refund money"
    new = [toy.rows()[0], Row(markup, (("never seen",),)), *toy.rows(12, seed=5)]
    taxotune.report(tmp_path / "model", toy.write_csv(tmp_path / "n.csv", new), trained_on=training)
    page.reload()
    assert "so they are not scored" in page.inner_text("header")
    page.locator("#weak").get_by_role("link", name="never seen").click()
    expect(page.locator("#texts tbody td")).to_have_text(
        [markup, "2line 3", "never seen 0.000", re.compile("refund")]
    )
    assert page.locator("img").count() == 0


def test_a_sweeps_report_takes_no_other_rows(swept):
    with pytest.raises(taxotune.InputError, match="give its model"):
        taxotune.report(swept.folder, swept.test)


def test_highlights_show_markup_as_text_and_filter(attention_model, tmp_path, page):
    markup = "</script><img src=x onerror=alert(1)> refund money"
    rows = [
        Row(markup, (("greeting",),)),
        Row("my bug is a crash", (("greeting",),)),
        *toy.rows(12, seed=2),
    ]
    toy.call(
        "explain",
        attention_model,
        toy.write_csv(tmp_path / "t.csv", rows),
        "--out",
        tmp_path / "h.html",
    )
    page.goto((tmp_path / "h.html").as_uri())
    assert page.locator(".text p").first.inner_text() == markup
    assert page.locator("img").count() == 0
    style = "span => getComputedStyle(span).borderBottomStyle"
    lines = {
        page.locator(f"#legend .{k}").evaluate(style)
        for k in ("attention", "self-attention", "both")
    }
    assert len(lines) == 3
    page.check("#wrong-only")
    assert 0 < page.locator(".text:visible").count() == page.locator(".text .mistake").count() < 13
    wrong = page.locator(".wrong .note").first
    assert re.fullmatch(r"✗ Predicted: .+\sGiven: greeting", wrong.inner_text())
    assert "greeting" not in wrong.locator(".mistake").inner_text()
    page.uncheck("#wrong-only")
    page.select_option("#marked-category", "tech > crash")
    assert 0 < page.locator(".text:visible").count() < 6
    page.go_back()
    page.go_back()
    expect(page.locator("#wrong-only")).to_be_checked()
    assert page.locator(".text:visible").count() == page.locator(".wrong").count()
    looks.check(page)
    before = page.inner_html("#lines")
    page.select_option("#layer", "1")
    assert "<line" in before
    assert page.inner_html("#lines") != before


def test_a_file_without_labels_has_no_errors_to_mark(swept, tmp_path, page):
    taxotune.explain(swept.folder / "models/svm", ["my refund please"], tmp_path / "h.html")
    page.goto((tmp_path / "h.html").as_uri())
    assert page.locator(".text .occlusion").all_inner_texts() == ["refund"]
    assert page.locator(".wrong").count() == 0
