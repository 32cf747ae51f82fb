"""Real browsers, and a real reverse proxy."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Error, sync_playwright
from runtimes import give_up
from serving import free_port, wait_until

# With no name look-ups, a browser's own background requests go nowhere.
_CHROMIUM_OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--no-proxy-server",
]
_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
WORDS_BROKEN_ACROSS_LINES = """selector => [...document.querySelectorAll(selector)].flatMap(node =>
  [...node.childNodes].filter(text => text.nodeType === Node.TEXT_NODE).flatMap(text =>
    [...text.data.matchAll(/\\p{L}+/gu)].filter(word => {
      const range = new Range();
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      return new Set([...range.getClientRects()].filter(r => r.width).map(r => r.top)).size > 1;
    }).map(word => word[0])))"""
_NGINX = """daemon off; master_process off; pid pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
  server { listen 127.0.0.1:%d; location /team/demur/ { proxy_pass %s/; } }
}
"""


@contextmanager
def browser_page(width=1200, height=800, **options):
    """A Playwright page, from the browser that CHROMIUM names, the system's, or Playwright's own.

    A script error on the page fails the test. With no browser the test is skipped, except in CI.
    """
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=path, args=_CHROMIUM_OFFLINE)
        except Error:
            if path:
                raise
            give_up("Chromium is not installed. Install it, or set CHROMIUM to its path.")
        try:
            page = browser.new_page(viewport={"width": width, "height": height}, **options)
            errors = []
            page.on("pageerror", lambda error: errors.append(error))
            yield page
            assert not errors
        finally:
            browser.close()


def page_of(server, beside, path=""):
    """A new page in the browser of `beside`, whose requests go to a server that has no socket."""

    def answer(route):
        asked = route.request
        response = server.http.request(asked.method, asked.url, content=asked.post_data_buffer)
        route.fulfill(
            status=response.status_code, headers=dict(response.headers), body=response.content
        )

    page = beside.context.browser.new_page()
    page.route("**/*", answer)
    page.goto(f"http://127.0.0.1/{path}")
    return page


@contextmanager
def firefox():
    """The system's Firefox as a Marionette session. Playwright drives only its own build."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        give_up("Firefox is not installed.")
    from marionette_driver.marionette import Marionette

    with tempfile.TemporaryDirectory() as folder:
        log = str(Path(folder, "gecko.log"))  # Marionette deletes whatever is at this path
        browser = Marionette(
            bin=path, port=free_port(), headless=True, gecko_log=log, prefs=_FIREFOX_OFFLINE
        )
        try:
            browser.start_session()
            yield browser
        finally:
            browser.instance.close(clean=True)


@contextmanager
def behind_nginx(url):
    """The address of a server under a path prefix, with nginx's defaults and no added header."""
    path = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not path:
        give_up("nginx is not installed.")
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(_NGINX % (port, url))
        with subprocess.Popen([path, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as nginx:

            def is_listening():
                assert nginx.poll() is None
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    return True

            try:
                wait_until(is_listening)
                yield f"http://127.0.0.1:{port}/team/demur/"
            finally:
                nginx.terminate()
