import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 1000 * int(os.environ.get("BROWSER_SECONDS", 120))
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("chromium-browser"))


def _serve(stack, folder, *options, command=(sys.executable, "-m", "precompute"), **environment):
    arguments = [*command, "--port", "0", "--no-browser", *options]
    server = subprocess.Popen(arguments, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, text=True)
    stack.enter_context(server)
    stack.callback(server.kill)
    link = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
    while server.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", urlsplit(link).port)):
            return link
        time.sleep(0.1)
    raise AssertionError("The server ended.")


@pytest.fixture
def serve(tmp_path):
    """Starts a new server in the test's folder, and gives the link that it printed."""
    with ExitStack() as stack:
        yield lambda *options, **more: _serve(stack, tmp_path, *options, **more)


@pytest.fixture(scope="package")
def shipped(tmp_path_factory):
    with ExitStack() as stack:
        yield _serve(stack, tmp_path_factory.mktemp("elsewhere"))


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a link as a new visitor. No page may show a traceback or ask another host for anything."""
    pages, foreign = [], []

    def watch(route):
        if urlsplit(route.request.url).hostname in ("127.0.0.1", None):
            route.continue_()
        else:
            foreign.append(route.request.url)
            route.abort()

    def opening(link, width=1440, **options):
        page = browser.new_page(viewport={"width": width, "height": 900}, **options)
        page.set_default_timeout(PATIENCE)
        page.route(re.compile(r"^(?!http://127\.0\.0\.1)"), watch)
        page.goto(link)
        pages.append(page)
        return page

    yield opening
    for number, page in enumerate(pages):
        page.screenshot(path=tmp_path / f"page-{number}.png")
        tracebacks = page.get_by_test_id("stException").all_inner_texts()
        page.context.close()
        assert not tracebacks
    assert not foreign
