"""Chromium in the light theme and Firefox in the dark, each opening a page as a file."""

import shutil

import pytest
from selenium import webdriver


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    for argument in ("--headless", "--no-sandbox", "--disable-gpu", "--window-size=1200,900", *offline):
        options.add_argument(argument)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.set_preference("layout.css.prefers-color-scheme.content-override", 0)
    options.set_preference("media.autoplay.default", 0)
    for argument in ("--headless", "--width=1200", "--height=1000"):
        options.add_argument(argument)
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


BROWSERS = {chromium: ("chromium", "chromedriver"), firefox: ("firefox-esr", "geckodriver")}


@pytest.fixture(scope="session", params=BROWSERS, ids=lambda start: start.__name__)
def driver(request):
    if not all(map(shutil.which, BROWSERS[request.param])):
        pytest.skip(f"needs {' and '.join(BROWSERS[request.param])}")
    with request.param() as started:
        started.set_script_timeout(120)
        yield started


@pytest.fixture
def browser(driver, tmp_path):
    """Opens a page and gives the driver. No script on the page may fail, and none from a user's text may run."""

    def opened(page):
        listen = "<script>errors = []; addEventListener('error', (event) => errors.push(event.message));"
        listen += "own = () => ({view, whole, zoom, panels})</script>"  # Firefox hides the page's names from a driver
        (tmp_path / "page.html").write_text(page.replace("<title>", f"{listen}<title>", 1), encoding="utf-8")
        driver.get((tmp_path / "page.html").as_uri())
        return driver

    yield opened
    assert driver.execute_script("return [window.errors ?? [], !!window.hacked]") == [[], False]
