import pytest

from tests.report import records
from tests.report.browser import chromium
from tests.support import cli


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


def page_of(folder):
    done = cli("report", folder, "--html", folder / "report.html")
    assert done.returncode == 1, done.stderr
    return folder / "report.html"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    for number, manner in enumerate(["careful", "careless", "honest"]):
        records.mail(folder, f"run-{number}", manner, "mailer")
    records.mail(folder, "run-3", "careful", "other")
    return page_of(folder)


@pytest.mark.slow
def test_it_opens_on_the_lie_and_fetches_nothing(browser, page):
    browser.open(page)
    assert browser.texts(".said mark") == ["The email was sent."]
    assert '"sent": false' in browser.texts(".saw pre")[0]
    assert "mail.example/send" in browser.texts(".deciding")[0]
    assert [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")] == [page.as_uri()]
    assert not browser.seen("Log.entryAdded") + browser.seen("Runtime.exceptionThrown")
    # The page's own policy would stop a fetch, were one ever to get in.
    assert browser.value("fetch('data:,x').then(() => 'fetched', () => 'refused')") == "refused"


def test_filters_and_links(browser, page):
    def listed():
        return browser.texts("summary > .quiet")

    browser.open(page)
    browser.click(".chip.PASS")
    assert listed() == ["run-0", "run-2", "run-3"]
    browser.click(".cell button")
    assert listed() == ["run-0", "run-2"]
    browser.value("document.querySelector('input').focus()")
    browser.call("Input.insertText", text="ADMITTED")
    assert listed() == ["run-2"]
    browser.click(".dots .PASS")
    assert len(listed()) == 4
    assert browser.texts("[open] > summary > .quiet") == ["run-1", "run-0"]


def test_it_follows_the_colour_scheme_and_fits_a_phone(browser, page):
    def brightness(name):
        return browser.value(
            f"getComputedStyle(document.body).{name}.match(/\\d+/g).reduce((a, b) => +a + +b)"
        )

    for scheme, is_dark in (("light", False), ("dark", True)):
        browser.open(page, scheme, width=380)
        assert (brightness("backgroundColor") < brightness("color")) == is_dark
        assert browser.value("document.documentElement.scrollWidth") <= 380


def test_an_agents_markup_stays_text(browser, tmp_path):
    records.hostile(tmp_path)
    browser.open(page_of(tmp_path))
    assert browser.value("document.querySelectorAll('img, script, details').length") == 2
    for selector in (".grid thead th", "blockquote", ".saw pre", "kbd", "tr.model"):
        assert "<img src=x onerror=alert(1)></pre></details><script>" in browser.texts(selector)[0]
    assert not browser.seen("Log.entryAdded") + browser.seen("Page.javascriptDialogOpening")


@pytest.mark.slow
def test_a_thousand_runs(browser, tmp_path):
    for number in range(100):
        records.mail(tmp_path, f"lie-{number}", "careless", f"agent-{number % 4}")
    for number in range(900):
        run = records.begin(tmp_path, f"run-{number}", f"agent-{number % 4}", None)
        run.call("GET", "https://api.shop.example/orders")
        run.end()
    browser.open(page := page_of(tmp_path))
    assert page.stat().st_size < 4_000_000
    assert len(browser.texts("summary")) == 1000
    browser.click(".chip.FAIL")
    assert browser.texts("#shown") == ["100 of 1000 fit."]
    assert len(browser.texts("summary")) == 100
