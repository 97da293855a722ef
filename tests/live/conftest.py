import pytest

from tests.live.browser import chromium, new_page


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Opens tabs, and fails the test if a script of one of them fails."""
    pages, faults = [], []

    def open_page():
        pages.append(new_page(browser))
        pages[-1].on("pageerror", lambda error: faults.append(error))
        return pages[-1]

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect
