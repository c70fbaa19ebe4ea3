"""The report and the highlights, in a real browser."""

import toy

import taxotune
from taxotune.datasets.rows import Row


def test_the_report_leads_with_the_answer_and_finds_categories(swept, page):
    page.goto((swept.folder / "report.html").as_uri())
    assert page.inner_text("h1").startswith("Ship ")
    assert all(
        part in page.inner_text("#answer") for part in ("optimistic", "baseline", "Test micro_f1")
    )
    assert page.locator("#leaderboard tbody tr").count() >= 10
    assert page.locator("svg").count() == 9
    assert page.locator("#abstaining tbody tr").count() == 4
    page.fill("#find", "<b>")
    names = page.locator("#categories tbody tr:visible td:first-child").all_inner_texts()
    assert names == ["<b>billing", "<b>billing > other", "<b>billing > refund"]
    cell = page.locator("#categories tbody tr:visible td:last-child").first
    page.select_option("#figure", "recall")
    assert cell.inner_text() == cell.get_attribute("data-recall")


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
    page.check("#errors")
    assert 0 < page.locator(".text:visible").count() == page.locator(".text .verdict").count() < 13
    page.uncheck("#errors")
    page.select_option("#category", "tech > crash")
    assert 0 < page.locator(".text:visible").count() < 6
    before = page.inner_html("#lines")
    page.select_option("#layer", "0")
    assert "<line" in before
    assert page.inner_html("#lines") != before


def test_a_file_without_labels_has_no_errors_to_mark(swept, tmp_path, page):
    taxotune.explain(swept.folder / "models/svm", ["my refund please"], tmp_path / "h.html")
    page.goto((tmp_path / "h.html").as_uri())
    assert page.locator(".text .occlusion").all_inner_texts() == ["refund"]
    assert page.locator(".wrong").count() == 0
