"""Headless Chromium, which reaches nothing but loopback."""

import contextlib
import os
from collections.abc import Iterator

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver

from harness.tools import tool

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
]


@contextlib.contextmanager
def chromium() -> Iterator[WebDriver]:
    options = Options()
    options.binary_location = tool("chromium")
    # Chromium's sandbox does not start as root.
    for flag in [*FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    # A worker's certificate does not name its host.
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    browser = WebDriver(options, Service(tool("chromedriver")))
    try:
        yield browser
    finally:
        browser.quit()
