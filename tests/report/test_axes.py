"""Axes are the file's own, and what they show can be typed into "Go to"."""

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys

import stillwave as sw
from stillwave import report

AT = np.arange(600)
DATES = pd.date_range("2024-03-30 22:00", periods=600, freq="10min")
# The column's title, its stamps, what is typed, and the middle or the ends of the view that it gives.
FILES = {
    "dates": (
        "date",
        DATES,
        {"2024-04-01 06:00": 32 * 3600, "12:30": 38.5 * 3600, "2024-03-31 to 2024-04-01": [7200, 93600]},
    ),
    "capture": ("time (s)", (AT - 300) * 1e-9, {"−100n": -1e-7, "-200 ns..5e-8": [-2e-7, 5e-8]}),
    "minutes": ("time (min)", AT / 10, {"12:30": 12.5, "10-20": [10, 20], "20,5 min": 20.5, "0:30:00": 30}),
}


def result_for(title, stamps, tmp_path):
    pd.DataFrame({title: stamps, "level": np.sin(AT / 20)}).to_csv(tmp_path / "log.csv", index=False)
    return sw.denoise(sw.read(tmp_path / "log.csv"), strength=0)


def view_after(page, words):
    page.find_element("name", "place").clear()
    page.find_element("name", "place").send_keys(words, Keys.ENTER)
    assert page.execute_script("return document.getElementById('go').place.validationMessage") == ""
    return page.execute_script("return window.own().view")


@pytest.mark.parametrize("name", FILES)
def test_places_and_ranges_can_be_typed(name, browser, tmp_path):
    title, stamps, typed = FILES[name]
    page = browser(report.render(result_for(title, stamps, tmp_path)))
    for words, expected in typed.items():
        view = view_after(page, words)
        assert (view if isinstance(expected, list) else np.mean(view)) == pytest.approx(expected)
    view = page.execute_script("return window.own().view")
    area = page.find_element("css selector", ".course .nsewdrag")
    ActionChains(page, 20).move_to_element_with_offset(area, 5, 0).move_to_element(area).pause(0.5).perform()
    hover = page.find_element("css selector", ".hoverlayer .legendtitletext").text
    assert np.mean(view_after(page, hover)) == pytest.approx(np.mean(view), abs=0.05 * np.ptp(view))


def test_a_dated_log_is_plotted_against_its_dates(tmp_path):
    table = pd.Series(np.sin(AT / 20), DATES)
    for result in (result_for("date", DATES, tmp_path), sw.denoise(table, strength=0)):
        assert list(pd.to_datetime(sw.plot(result).data[0].x)) == list(DATES)
