"""The pages in a real browser."""

import pytest

from tests.report.browser import Browser
from tests.report.support import make_hostile, make_large
from torchkiln.report import write_run_report

pytestmark = pytest.mark.slow

SEARCH = "#operators input[type=search]"
ROWS = "#operators tbody tr"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


def names(browser):
    return [each.split()[0] for each in browser.visible(f"{ROWS} > td:first-child summary")]


@pytest.mark.parametrize("width", [360, 800, 1400])
@pytest.mark.parametrize("folder", [".", "ported", "broken", "absent"])
def test_a_page_loads_nothing_raises_nothing_and_fits(browser, sweep, folder, width):
    page = sweep / folder / "report.html"
    browser.open(page, width=width)
    browser.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert browser.evaluate("document.documentElement.scrollWidth") == width
    assert browser.requests() == [page.as_uri()]
    assert browser.complaints() == []


def test_the_colours_follow_the_system(browser, sweep):
    def brightness(scheme, what):
        browser.open(sweep / "ported/report.html", scheme=scheme)
        return int(browser.evaluate(f"getComputedStyle(document.body).{what}.match(/\\d+/)[0]"))

    assert brightness("light", "color") < 60 and brightness("light", "backgroundColor") > 200
    assert brightness("dark", "color") > 200 and brightness("dark", "backgroundColor") < 60


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("ADDMM", ["aten::addmm"]),
        ("torch.ops.aten.addmm.default", ["aten::addmm"]),
        ("aten::gt.Scalar", ["aten::gt.Scalar"]),
        ("extra.txt", ["aten::argmax"]),
        ("checked_sigmoid backward", ["aten::sigmoid_backward"]),
        ("2.linear addmm", ["aten::addmm"]),
        ("keepdim", []),
    ],
)
def test_search_filters_the_operators(browser, sweep, query, found):
    browser.open(sweep / "ported/report.html")
    everything = names(browser)
    browser.type(SEARCH, query)
    assert names(browser) == found
    assert browser.visible("#operators output") == [f"{len(found)} of {len(everything)}"]
    browser.type(SEARCH, " ")
    assert names(browser) == everything


def test_the_matrix_filters_by_name_and_by_difference(browser, sweep):
    browser.open(sweep / "report.html")
    assert "aten::addmm" in browser.visible(f"{ROWS} th")
    browser.click(".differences input")
    assert "aten::addmm" not in browser.visible(f"{ROWS} th")
    browser.type(SEARCH, "tanh")
    assert browser.visible(f"{ROWS} th") == ["aten::tanh", "aten::tanh_backward"]


def test_a_patch_leads_to_its_diff(browser, sweep):
    browser.open(sweep / "ported/report.html")
    browser.evaluate("document.querySelectorAll('details').forEach(each => each.open = false)")
    assert browser.visible(".diff ins") == []
    browser.click("#patches td a")
    assert "checked_sigmoid" in "".join(browser.visible(".diff ins"))


def test_without_scripts_all_but_search_remains(browser, sweep):
    browser.open(sweep / "ported/report.html", scripts=False)
    assert len(browser.visible("#findings dd")) == 4
    assert "aten::sigmoid" in names(browser)
    assert browser.visible("input") == []


def test_a_search_covers_rows_that_are_not_shown(browser, sweep):
    make_large(sweep / "ported")
    write_run_report(sweep / "ported")
    browser.open(sweep / "ported/report.html")
    assert len(names(browser)) == 500
    assert len(browser.visible("#patches tbody tr")) == 241
    browser.type(SEARCH, "op3900")
    assert names(browser) == ["many::op3900"]
    browser.type(SEARCH, " ")
    browser.click("#operators button")
    assert len(names(browser)) >= 4000


def test_hostile_text_stays_text(browser, sweep):
    make_hostile(sweep / "ported")
    write_run_report(sweep / "ported")
    browser.open(sweep / "ported/report.html", width=400)
    browser.type(SEARCH, "<img src=x")
    assert names(browser)
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 1]
    assert "<script>alert(1)</script>" in browser.evaluate("document.title")
    assert all("<script>alert(1)</script>" in text for text in browser.visible("section"))
    assert browser.evaluate("document.documentElement.scrollWidth") == 400
    assert (len(browser.requests()), browser.complaints()) == (1, [])


def test_the_policy_stops_a_script_that_got_in(browser, sweep):
    page = sweep / "ported/report.html"
    text = page.read_text(encoding="utf-8").replace("<main>", "<main><script>window.ran = true</script>")
    page.write_text(text, encoding="utf-8")
    browser.open(page)
    assert browser.evaluate("window.ran") is None
    assert "Content Security Policy" in str(browser.complaints())
