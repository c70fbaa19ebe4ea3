"""What every page must be: accessible in light and dark, and whole on a phone."""

from axe_playwright_python.sync_playwright import Axe

_CUT_OFF = """() => [document.documentElement, ...document.querySelectorAll(".scroll")]
    .filter(one => one.scrollWidth > one.clientWidth + 1).map(one => one.firstElementChild.id)"""
_CHART_TEXT = """() => [...document.querySelectorAll("svg text")]
    .filter(one => one.checkVisibility())
    .map(one => parseFloat(getComputedStyle(one).fontSize) * one.closest("svg").getScreenCTM().a)
"""


def check(page):
    backgrounds = set()
    for scheme, width in [("dark", 390), ("light", 1280)]:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        found = Axe().run(page)
        assert not found.violations_count, found.generate_report()
        assert not (cut := page.evaluate(_CUT_OFF)), f"cut off at {width} pixels: {cut}"
        assert min(page.evaluate(_CHART_TEXT), default=11) >= 11
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def column(page, table, number=1):
    return page.locator(f"#{table} tbody td:nth-child({number})").all_inner_texts()
