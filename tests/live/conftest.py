import pytest

from tests.live.browser import chromium_page


@pytest.fixture
def page():
    faults = []
    with chromium_page() as page:
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert faults == []


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect
