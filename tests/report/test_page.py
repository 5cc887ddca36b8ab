"""The page, as a user meets it in a browser."""

import base64
import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import soundfile
from selenium.webdriver import ActionChains, Keys

import stillwave as sw
from stillwave import report
from stillwave.data.events import ChannelEvents, instants
from stillwave.data.results import Cleaned

RNG = np.random.default_rng(0)
HOSTILE = "</script><img src=x onerror='window.hacked=1'><b>"
TRACES = "return [...document.querySelectorAll('.course')].map((plot) => plot.data)"
RANGES = "return [...document.querySelectorAll('.course')].map((plot) => plot.layout.xaxis.range)"


def cleaned(after, removed, rates, **more):
    signal, taken = (
        sw.Recording([sw.Channel(HOSTILE, row, fs, HOSTILE) for row, fs in zip(rows, rates, strict=True)])
        for rows in (after, removed)
    )
    facts = {"summary": HOSTILE, "notes": (HOSTILE,), "settings": {"channels": {HOSTILE: {"step_share": HOSTILE}}}}
    return Cleaned(signal=signal, removed=taken, ok=True, method="auto", **facts, **more)


def text(page, selector):
    return page.find_element("css selector", selector).text


def go_to(page, place):
    page.find_element("name", "place").clear()
    page.find_element("name", "place").send_keys(place, Keys.ENTER)


@cache
def hours_of_ecg():
    after = np.tile(sw.signals.ecg(60).astype("f4"), 180)
    removed = np.tile(RNG.normal(0, 0.05, 60 * 360).astype("f4"), 180)
    removed[1_234_567] = 9
    return after, removed, report.render(cleaned([after], [removed], [360]), title=HOSTILE, command=HOSTILE)


def test_a_long_record_shows_true_samples_or_a_band(browser):
    after, removed, html = hours_of_ecg()
    page = browser(html)
    assert len(html.encode()) < 15e6
    assert all(HOSTILE in text(page, name) for name in ("h1", "h2", "#headline", "li", "#command", ".ytitle"))
    assert "1:00:00" in page.execute_script("return [...document.querySelectorAll('.xtick')].map((t) => t.textContent)")
    page.find_element("css selector", ".places button").click()
    before, drawn, _ = page.execute_script(TRACES)[0]
    samples = np.rint(np.array(drawn["x"]) * 360).astype(int)
    assert (1_234_567 in samples, set(np.diff(samples))) == (True, {1})
    np.testing.assert_allclose([drawn["y"], before["y"]], [after[samples], (after + removed)[samples]], atol=1e-3)
    go_to(page, "2:00:30")
    assert np.mean(page.execute_script(RANGES)[0]) == pytest.approx(7230)
    drawn = page.execute_script(TRACES)[0][1]
    assert (drawn["fill"], drawn["hoverinfo"]) == ("toself", "skip")


@cache
def two_rates():
    after = [np.sin(np.arange(n) / n * 60) for n in (4000, 400)]
    removed = [0.2 * np.sin(2 * np.pi * 40 * np.arange(4000) / 100), np.zeros(400)]
    events = [
        ChannelEvents(f"{HOSTILE} (0)", 100, {"beat": instants(np.array([500, 900]))}),
        ChannelEvents(f"{HOSTILE} (1)", 10, {}),
    ]
    return report.render(cleaned(after, removed, [100, 10], _events=events))


def test_what_was_removed_can_be_judged(browser):
    page = browser(two_rates())
    bands = [band.text.split("\n") for band in page.find_elements("css selector", ".bands div")]
    assert (bands[-1], bands[0][1]) == (["30–50 Hz", "100.0%"], "under 0.1%")
    assert page.execute_script(TRACES)[0][3]["x"] == [5, 9]
    assert "step share" not in text(page, "body")


def test_panels_of_any_rate_follow_and_pan_stays_pan(browser):
    page = browser(two_rates())
    go_to(page, "20")
    page.execute_script("document.querySelector('.course [data-title=Pan]').click()")
    for _ in range(2):
        start = page.execute_script(RANGES)[0]
        area = page.find_element("css selector", ".course .nsewdrag")
        ActionChains(page, 20).click_and_hold(area).move_by_offset(40, 0).move_by_offset(40, 0).release().pause(
            0.5
        ).perform()
        first, second = page.execute_script(RANGES)
        assert first == second
        assert first[0] < start[0]
        assert np.diff(first) == pytest.approx(np.diff(start))
    ActionChains(page, 20).move_to_element_with_offset(area, 9, 0).pause(0.5).perform()
    assert all(name in text(page, ".hoverlayer") for name in ("before", "after"))


def test_the_error_band_is_drawn_round_the_result(browser):
    result = sw.denoise(np.sin(np.arange(900) / 30) + sw.signals.noise(900) / 5)
    lower, upper = browser(report.render(result)).execute_script(TRACES)[0][3:]
    assert upper["fill"] == "tonexty"
    np.testing.assert_allclose(np.subtract(upper["y"], lower["y"]), 2 * 1.96 * result.error, atol=1e-3)


def test_the_page_follows_the_theme(browser):
    page = browser(two_rates())
    paper = page.execute_script("return document.querySelector('.course').layout.paper_bgcolor")
    assert paper == {"chrome": "white", "firefox": "#15181c"}[page.name]


def test_a_phone_needs_no_sideways_scrolling_and_a_swipe_scrolls(browser, driver):
    if driver.name != "chrome":
        pytest.skip("only Chromium's driver can play a phone")
    driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    phone = {"width": 375, "height": 667, "deviceScaleFactor": 1, "mobile": True}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        page = browser(two_rates())
        assert page.execute_script("return document.documentElement.scrollWidth") == 375
        y = page.execute_script("return document.querySelector('.course').getBoundingClientRect().top") + 100
        for kind, points in [
            ("touchStart", [y]),
            *(("touchMove", [y - step]) for step in (30, 80, 150)),
            ("touchEnd", []),
        ]:
            touches = [{"x": 200, "y": at} for at in points]
            page.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        ActionChains(page).pause(0.5).perform()
        assert page.execute_script("return scrollY") > 50
    finally:
        driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})


def test_cancelled_sound_has_its_references_paths_and_one_player_at_a_time(browser):
    heard = RNG.normal(size=(2, 8000))
    references = sw.Recording([sw.Channel(name, row, 8000) for name, row in zip(("fan", "pump"), heard, strict=True)])
    result = sw.cancel(np.sin(np.arange(8000) / 3) + [0.5, -0.25] @ heard, references, 8000, taps=1, delay=0)
    page = browser(report.render(result))
    assert [title.text for title in page.find_elements("css selector", ".panel h2")][1:] == [
        "reference fan",
        "reference pump",
    ]
    paths = page.execute_script("return document.getElementById('path-lag').data")
    assert {path["name"]: round(path["y"][0], 2) for path in paths} == {"fan": 0.5, "pump": -0.25}
    kind, _, content = page.find_elements("tag name", "audio")[1].get_attribute("src").partition(",")
    assert kind == "data:audio/mpeg;base64"
    assert sw.metrics.correlation(soundfile.read(io.BytesIO(base64.b64decode(content)))[0], result.signal) > 0.9
    page.find_element("tag name", "h1").click()  # browsers play only after a gesture
    playing = """
        const [first, second] = document.querySelectorAll("audio");
        const play = (player) => new Promise((started) => {
            player.addEventListener("play", started);
            Object.assign(player, {loop: true}).play().catch(() => {});
        });
        return play(first).then(() => play(second)).then(() => first.paused);
    """
    assert page.execute_script(playing)


def test_ticking_sources_builds_the_command(browser, tmp_path):
    x = [[1, 0.5], [0.3, 1]] @ np.array([np.sin(np.arange(2000) / 7), RNG.laplace(size=2000)])
    sw.write(
        path := tmp_path / "two leads.npz",
        sw.Recording([sw.Channel(n, row, 100) for n, row in zip("AB", x, strict=True)]),
    )
    result = replace(sw.separate(sw.read(path), method="linear"), labels=(None, "eyes"))
    page = browser(report.render(result, removal="stillwave separate in.npz --remove", without=[1]))
    found = page.execute_script(TRACES)
    np.testing.assert_allclose([panel[0]["y"] for panel in found[:2]], result.sources, atol=1e-3)
    np.testing.assert_allclose(
        [panel[1]["y"] for panel in found[2:]], [c.samples for c in result.without(1).channels], atol=1e-3
    )
    assert text(page, "#headline").startswith("Source 1 (eyes) of 2 taken out.")
    weights = dict(each.text.split("\n") for each in page.find_elements("css selector", ".weights div")[:2])
    assert float(weights["A"]) == pytest.approx(sw.metrics.correlation(x[0], result.sources[0]), abs=0.03)
    page.find_element("css selector", "h2 input").click()
    assert text(page, "#removal") == "stillwave separate in.npz --remove 0,1"
