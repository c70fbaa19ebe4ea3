"""The page on which to try a text, in a real browser and against a real server."""

import subprocess
from types import SimpleNamespace

import looks
import pytest
import toy
from playwright.sync_api import expect

import taxotune
from taxotune.inference.serving.try_page import precision_choices

pytestmark = pytest.mark.xdist_group("try_it")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    home = tmp_path_factory.mktemp("try")
    data = toy.write_csv(home / "d.csv", toy.rows(240))
    taxotune.train({"family": "ridge", "data": str(data)}, home / "model")
    command = toy.command("serve", home / "model", "--port", 0)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


def ask(page, text, state):
    page.fill("#text", text)
    page.press("#text", "Control+Enter")
    expect(page.locator("#state")).to_have_class(f"state {state}")
    return page.locator("#state").evaluate("one => getComputedStyle(one).backgroundColor")


def test_it_shows_labels_and_words_and_keeps_text_as_text(url, page):
    text = "😀 <img src=x onerror=alert(1)> refund"
    page.goto(f"{url}/docs")
    page.select_option("#precision", "")
    page.fill("#text", text)
    page.click("#classify")
    expect(page.locator("#words .occlusion").last).to_have_text("refund")
    expect(page.locator("#classify")).to_be_focused()
    assert page.inner_text("#headline") == "Predicted: billing > refund"
    assert page.inner_text("#words") == text
    assert len(looks.column(page, "top")) == 5
    assert page.locator("img").count() == 0
    looks.check(page)


def test_each_state_looks_different_and_says_why(url, page):
    page.goto(url)
    colours = {ask(page, "  ", "idle"), ask(page, toy.rows(1, seed=3)[0].text, "accepted")}
    assert "enough for a precision of 0.9" in page.inner_text("#why")
    colours.add(ask(page, "qqq zzz", "refused"))
    assert "too low" in page.inner_text("#why")
    page.route("**/predict", lambda route: route.abort())
    colours.add(ask(page, "refund", "failed"))
    assert "cannot be reached" in page.inner_text("#why")
    expect(page.locator("#result")).to_be_hidden()
    assert len(colours) == 4


def test_an_answer_goes_with_its_text_and_its_precision(url, page):
    page.goto(url)
    text = toy.rows(1, seed=3)[0].text
    for change in (
        lambda: page.press("#text", "x"),
        lambda: page.select_option("#precision", "0.8"),
    ):
        ask(page, text, "accepted")
        change()
        assert page.inner_text("#headline") == "No answer yet"
        assert page.is_hidden("#result")
    page.route("**/predict", lambda route: None)
    ask(page, text, "working")
    with page.expect_event("requestfailed"):
        page.press("#text", "x")
    assert page.inner_text("#headline") == "No answer yet"


def test_a_text_too_long_to_explain_is_still_classified(url, page):
    page.goto(url)
    page.select_option("#precision", "")
    ask(page, "refund " * 2000, "answered")
    assert "up to 10,000 characters" in page.inner_text("#words-state")


@pytest.mark.parametrize(
    ("coverages", "default"),
    [((1, 0.9, 0.8, 0), [0.9]), ((0.7, 0.2, 0, 0), [0.8]), ((0.1, 0, 0, 0), [])],
)
def test_the_default_precision_accepts_most_texts(coverages, default):
    table = [(p, share, None) for p, share in zip((0.8, 0.9, 0.95, 0.99), coverages, strict=True)]
    choices = precision_choices(SimpleNamespace(table=lambda: table))
    assert [one.precision for one in choices if one.is_default] == default
