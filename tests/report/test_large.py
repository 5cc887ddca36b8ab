"""A page for a large recording hides nothing, and says where it is cut short."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace

import numpy as np
from selenium.webdriver import ActionChains

import stillwave as sw
from stillwave import report
from stillwave.data.events import ChannelEvents, instants
from stillwave.report import page as pages

RNG = np.random.default_rng(0)
FACTS = {"ok": True, "notes": (), "method": "auto", "settings": {}}


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText.trim())", selector
    )


def with_events(n, spans):
    signal = np.sin(np.arange(n) / 9)
    return sw.Cleaned(signal=signal, removed=0 * signal, fs=100, _events=[ChannelEvents("0", 100, spans)], **FACTS)


def test_the_channel_that_lost_most_is_listed_and_drawn(browser):
    after, removed = RNG.normal(size=(2, 64, 300))
    removed *= np.where(np.arange(64) == 50, 1.5, 0.01 * RNG.random(64))[:, None]
    names = [f"{i}_" + "a_very_long_name" * 12 for i in range(64)]
    signal, taken = (
        sw.Recording([sw.Channel(*each, 100) for each in zip(names, rows, strict=True)]) for rows in (after, removed)
    )
    page = browser(report.render(sw.Cleaned(signal=signal, removed=taken, **FACTS)))
    assert (len(texts(page, ".overview tbody tr")), len(texts(page, ".panel h2"))) == (64, 32)
    assert names[50] in texts(page, ".panel h2")
    assert texts(page, "#left-out")[0].startswith("Only 32 of 64")
    page.find_elements("css selector", ".overview thead button")[1].click()
    name, share = texts(page, ".overview tbody tr > *")[:2]
    assert name == names[50]
    assert share == f"{removed[50].var() / (after[50].var() + removed[50].var()):.0%}"
    assert page.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def test_every_source_can_be_ticked(browser):
    x = RNG.normal(size=(40, 40)) @ RNG.laplace(size=(40, 1500))
    page = browser(report.render(sw.separate(x, method="sobi"), without=[7, 36]))
    assert texts(page, "#removal") == ["result.without([7, 36])"]
    assert any(title.startswith("source 36") for title in texts(page, ".panel h2"))
    page.execute_script("document.querySelector('[aria-label=\"Remove source 39\"]').click()")
    page.execute_script("document.querySelector('h2 [aria-label=\"Remove source 7\"]').click()")
    assert texts(page, "#removal") == ["result.without([36, 39])"]
    assert "Of 40 channels, the 12" in texts(page, ".limits")[0]


def test_the_pages_command_runs_twice_beside_the_output_and_makes_a_page(tmp_path):
    np.save(tmp_path / "-raw.npy", [[1, 0.5], [0.3, 1]] @ RNG.laplace(size=(2, 2000)))
    command, page = "stillwave separate -o out/ --report out/page.html --method linear -- -raw.npy", "page.html"
    for _ in range(3):
        subprocess.run([sys.executable, "-m", *shlex.split(command)], cwd=tmp_path, check=True, capture_output=True)
        data = re.search('<script id="data".*?>(.*?)</script>', (tmp_path / "out" / page).read_text("utf-8"))[1]
        command, page = json.loads(data)["removal"][0] + "1", "page_clean.html"
    assert {path.name for path in tmp_path.iterdir()} == {"-raw.npy", "out"}
    assert {"-raw_clean.npy", "-raw_sources.npy"} < {path.name for path in (tmp_path / "out").iterdir()}


def test_late_marks_are_drawn_and_each_kind_hides_alone(browser):
    spans = {"beat": instants(np.arange(0, 300_000, 10)), "doubtful": np.array([[299_000, 299_100]])}
    page = browser(report.render(with_events(300_000, spans)))
    shown = (
        "const marks = window.own().panels[0].plot.data.slice(3);"
        "return Object.fromEntries(marks.map((t) => [t.name, [t.x.length, t.visible ?? true]]))"
    )
    page.execute_script("window.own().zoom([2989.95, 2999.95])")
    assert page.execute_script(shown) == {"beat": [100, True], "doubtful": [1, True]}
    page.execute_script("Plotly.restyle(window.own().panels[0].plot, {visible: 'legendonly'}, [3])")
    page.execute_script("window.own().zoom(window.own().whole)")
    assert page.execute_script(shown) == {"doubtful": [1, True]}
    page.execute_script("window.own().zoom([2989.95, 2999.95])")
    assert page.execute_script(shown) == {"beat": [100, "legendonly"], "doubtful": [1, True]}


def test_a_zoom_in_a_spectrum_can_be_undone(browser):
    page = browser(report.render(with_events(3000, {})))
    reach = "return document.querySelector('.spectra').layout.xaxis.range"
    whole, area = page.execute_script(reach), page.find_element("css selector", ".spectra .nsewdrag")
    ActionChains(page, 20).click_and_hold(area).move_by_offset(30, 0).move_by_offset(30, 0).release().pause(
        0.5
    ).perform()
    assert np.diff(page.execute_script(reach)) < np.diff(whole) / 2
    page.execute_script("document.querySelector('.spectra [data-title=\"Reset axes\"]').click()")
    assert page.execute_script(reach) == whole


def test_limits_are_named_where_they_bite(monkeypatch):
    monkeypatch.setattr(pages, "_ROOM_FOR_EVENTS", 50)
    assert "only the first 50 marks for “beat”" in report.render(with_events(900, {"beat": instants(np.arange(60))}))
    sound = RNG.normal(size=(3, 4000))
    assert report.render(sw.Cleaned(signal=sound, removed=sound, fs=8000, **FACTS)).count("there is none here") == 1


def test_the_events_of_sources_are_marked_on_the_leads():
    result = sw.separate([[1, 0.5], [0.3, 1]] @ RNG.laplace(size=(2, 2000)), 100, method="linear")
    result = replace(result, _events=[ChannelEvents("source 1", 100, {"beat": instants(np.array([5, 90]))})])
    assert report.render(result).count("2 marked “beat”") == 3


def test_the_index_counts_what_failed(browser, tmp_path):
    rows = [(f"{i}.csv", status, "", None) for i, status in enumerate(["done", "failed", "unchanged", "failed"])]
    pages.save_index(tmp_path / "index.html", "", rows)
    [headline] = texts(browser((tmp_path / "index.html").read_text("utf-8")), "#headline")
    assert headline == "2 failed, 1 unchanged as nothing was found, 1 done, 0 skipped."
