"""The manual's examples run, and its links lead somewhere."""

import doctest
import os
import re
import subprocess
import sysconfig
from inspect import isfunction
from pathlib import Path

import numpy as np
import pytest

import stillwave as sw

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), names)


def commands(page):
    """Those that set up the project or a cluster have checks of their own."""
    lines = "".join(examples(page, "sh")).splitlines()
    return [line for line in lines if not re.match("make |pip |dask ", line) and "--scheduler" not in line]


def write_recordings(folder):
    """The files that the manual's commands name."""
    ecg = sw.signals.ecg(12, 250)
    noisy, motion = sw.signals.add_noise(ecg, 8), np.random.default_rng(1).laplace(size=(3, len(ecg)))
    mixed = dict(zip("ABC", [[1, 0.5, 0.2], [0.3, 1, 0.4], [0.2, 0.6, 1]] @ motion, strict=True))
    files = {
        **{name: {"II": noisy} for name in ("recording.csv", "ecg.csv", "208.hea", "ward/a.csv", "ward/night/b.csv")},
        **dict.fromkeys(["mixed.edf", "leads.edf"], mixed),
        "clean.edf": {"II": ecg},
        "walk.csv": {"II": ecg + motion[0], "motion": motion[0]},
        "wrist.csv": {"ppg": ecg + motion.sum(0), "acc_x": motion[0], "acc_y": motion[1], "acc_z": motion[2]},
        "microphone.wav": {"1": 0.02 * (ecg + motion[0])},
        "loudspeaker.wav": {"1": 0.05 * motion[0]},
    }
    for name, channels in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        sw.write(folder / name, sw.Recording([sw.Channel(label, row, 250) for label, row in channels.items()]))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_run_in_order(page, tmp_path):
    write_recordings(tmp_path)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    script = ["bash", "-euxc", "\n".join(commands(page))]
    done = subprocess.run(script, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def public_objects():
    names = [getattr(sw, name) for name in sw.__all__]
    returned = (sw.Result, sw.Cleaned, sw.Cancelled, sw.Separated, sw.Event, sw.Annotation)  # shown with their verbs
    methods = [method for module in (sw.denoising, sw.cancelling, sw.separation) for method in module.METHODS.values()]
    helpers = [
        value
        for module in (sw.signals, sw.metrics)
        for name, value in vars(module).items()
        if isfunction(value) and value.__module__ == module.__name__ and not name.startswith("_")
    ]
    return [each for each in (*names, *methods, *helpers) if callable(each) and each not in returned]


@pytest.mark.parametrize("public", public_objects(), ids=lambda public: f"{public.__module__}.{public.__name__}")
def test_help_has_an_example_that_holds(public, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(public.__doc__, {"sw": sw, "np": np}, public.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted
    assert not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
