import os
from contextlib import ExitStack

import pytest

from browsing import PATIENCE_MS, Watch, address, chromium, firefox
from painting import RECORD_TEXT
from rlyard_api.server import ApiServer
from servers import free_ports

# One renderer serves every test, in place of a new process for each page.
THRIFTY = ["--renderer-process-limit=1", "--disable-site-isolation-trials", "--disable-gpu"]
ONLY_LOOPBACK = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


class Site(ExitStack):
    """The API with no worker, so that jobs stay as a test leaves them. It can be started again."""

    def __init__(self, store, port):
        super().__init__()
        self._store, self._port = store, port

    def start(self):
        self.url = self.enter_context(ApiServer(self._store, "127.0.0.1", self._port)).url


@pytest.fixture
def variables():
    return {}


@pytest.fixture(scope="package")
def port():
    """Every test's service has the same one, so that the browser fetches the scripts once."""
    return free_ports(1)


@pytest.fixture
def site(store, port):
    with Site(store, port) as site:
        site.start()
        yield site


# Not for the session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="package")
def context(port):
    """In Chromium, unless TEST_FIREFOX names a Firefox."""
    program = os.environ.get("TEST_FIREFOX")
    with firefox(program) if program else chromium(*THRIFTY, *ONLY_LOOPBACK) as browser:
        context = browser.new_context(
            base_url=f"http://127.0.0.1:{port}", viewport={"width": 1280, "height": 900}
        )
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script(RECORD_TEXT)
        context.new_page()  # Keeps the window open between tests.
        yield context


@pytest.fixture
def page(context, site):
    """A page whose test fails on any console error, and on any request to another site."""
    with context.new_page() as page:
        page.watch = Watch(page, site.url)
        yield page
        if address(page).startswith(site.url):
            page.evaluate("localStorage.clear()")
    assert page.watch.trouble == []
