"""The page in headless Chromium, by keyboard alone."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import kbzoo
from kbzoo.src.ingest.decisions import read_log

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
MARKUP = "<img src=x onerror=document.title='ran'>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    context, problems = browser.new_context(viewport={"width": 820, "height": 1100}), []

    def visit(url):
        tab = context.new_page()
        tab.on("pageerror", problems.append)
        tab.on(
            "request",
            lambda request: request.url.startswith(url.split("#")[0]) or problems.append(request.url),
        )
        tab.goto(url)
        expect(tab.locator("h1")).to_be_visible()
        return tab

    yield visit
    context.close()
    assert problems == []


def press(tab, key, status):
    tab.keyboard.press(key)
    expect(tab.get_by_role("status")).to_contain_text(status)


def verdicts(page):
    return [decision.verdict for decision in read_log(page.session.log.file)]


def test_one_key_decides_and_neither_a_reload_nor_a_second_tab_loses_anything(page, visit):
    tab, other = visit(page.url), visit(page.url)
    first = tab.locator("h1").inner_text()
    press(tab, "a", "Accepted")
    press(tab, "r", "Rejected")
    press(other, "s", "Skipped")  # It still showed the first card, whose verdict a skip does not replace.
    press(other, "a", "Accepted")
    assert verdicts(page) == ["accept", "reject", "accept"]
    tab.reload()
    expect(tab.locator("#counts")).to_contain_text("3 decided")
    for status in ("Skipped", "Rejected", "Accepted"):
        press(tab, "u", status)
    tab.keyboard.press("u")
    expect(tab.locator("h1")).to_have_text(first)
    assert verdicts(page) == [] and tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_filtering_correcting_unlinking_and_accepting_a_list(page, visit):
    tab = visit(page.url)
    for key in ("f", "Tab", *"Marie Curie", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("h1")).to_contain_text("Marie Curie was born in Warsaw")
    tab.keyboard.press("c")
    expect(tab.get_by_role("dialog")).to_be_visible()
    for key in (*"die", "Tab"):
        tab.keyboard.press(key)
    press(tab, "Enter", "Corrected")
    assert read_log(page.session.log.file)[1].key == ("Marie_Curie", "died_in", "Warsaw")
    tab.keyboard.press("u")
    expect(tab.locator("h1")).to_contain_text("was born in Warsaw")
    tab.keyboard.press("w")
    expect(tab.get_by_role("dialog")).to_contain_text("does not mean the entity “Warsaw”")
    press(tab, "Enter", "Unlinked")
    tab.keyboard.press("b")
    tab.get_by_role("button", name="Accept these").press("Enter")
    expect(tab.locator("h1")).to_contain_text("No proposals are left")


def test_the_source_the_search_and_an_entitys_page(page, visit):
    tab = visit(f"{page.url}#proposals?entity=Marie_Curie")
    tab.keyboard.press("o")
    expect(tab.locator(".sentence.current")).to_contain_text("Marie Curie was born in Warsaw.")
    tab.keyboard.press("Escape")
    expect(tab.locator("h1")).to_contain_text("was born in")
    for key in ("/", *"danube", "Enter"):
        tab.keyboard.press(key)
    expect(tab.get_by_role("link", name="Danube").first).to_be_focused()
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text("Danube")
    expect(tab.locator("main")).to_contain_text("flows through Austria")


def test_markup_in_names_and_documents_stays_text(visit, tmp_path):
    facts = [(f"{MARKUP}{n}", MARKUP, f"thing{n % 3}") for n in range(6)]
    dataset = kbzoo.ingest(
        kb=facts, documents=f"Both thing0 and thing1 say {MARKUP}.", out=tmp_path / "dataset"
    )
    run = kbzoo.fit(dataset, out=tmp_path / "run", export=False, epochs=1, encoder="none")
    with kbzoo.ReviewPage(run, corpus=tmp_path, port=0) as page:
        document = dataset.column("sentences", "document")[0]
        for address in ("", "#entity?text=thing0", f"#document?text={document}", "#search?text=img"):
            tab = visit(page.url + address)
            expect(tab.locator("main article")).to_contain_text(MARKUP)
            assert tab.locator("img").count() == 0 and tab.title() == "kbzoo review"
