import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import stillwave as sw
from stillwave.cli import terminal
from stillwave.core import progress
from stillwave.io import text

QUICK = "--method smooth --no-spikes"


def test_denoise_changes_only_the_signals(stillwave, noisy, tone):
    before = noisy("in.csv")
    ran = stillwave(f"denoise in.csv {QUICK}")
    after = pd.read_csv("in_clean.csv")
    assert (ran.status, "in_clean.csv" in ran.out) == (0, True)
    assert min(sw.metrics.snr(tone, after[name]) - sw.metrics.snr(tone, before[name]) for name in "ab") > 5
    pd.testing.assert_frame_equal(after.drop(columns=["a", "b"]), before.drop(columns=["a", "b"]))


def test_the_summary_comes_first(stillwave, noisy):
    noisy("in.csv")
    summary = json.loads(stillwave(f"denoise in.csv {QUICK} --json").out)["summary"]
    assert stillwave(f"denoise in.csv {QUICK} --force").out.splitlines()[0] == summary


@pytest.mark.parametrize(("fs", "onset", "unit"), [(100, 5, "s"), (None, 500, "samples")])
def test_events_are_written_as_a_table_of_text(fs, onset, unit, stillwave, tone):
    spiked = tone + 0.01 * np.random.default_rng(0).normal(size=len(tone)) + 5 * (np.arange(len(tone)) == 500)
    sw.write("in.npz", sw.Recording([sw.Channel("=1+1", spiked, fs)]))
    assert stillwave("denoise in.npz --method smooth --events found/spikes.csv").status == 0
    table = pd.read_csv("found/spikes.csv").drop(columns="duration")
    assert table.to_dict("records") == [{"onset": onset, "unit": unit, "text": "spike", "channels": "'=1+1"}]


def test_notes_from_writing_are_on_the_page(stillwave, noisy):
    noisy("in.csv")
    stillwave("denoise in.csv --strength 0 -o out.npy --report page.html")
    assert ".npy holds only the samples" in Path("page.html").read_text()


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_force_keeps_permissions(stillwave, noisy):
    noisy("in.csv")
    Path("in_clean.csv").touch(0o600)
    assert stillwave("denoise in.csv --strength 0 --force").status == 0
    assert Path("in_clean.csv").stat().st_mode & 0o777 == 0o600


def test_options_reach_the_function(stillwave, noisy):
    before = noisy("in.csv")
    ran = stillwave(f"denoise in.csv {QUICK} --set cutoff=0.05 --strength 0.5 --channels B -o out/x.npz --json")
    wanted = sw.denoise(
        before["b"].to_numpy(), 100, method=sw.denoising.Smooth(cutoff=0.05), strength=0.5, spikes=False
    )
    found = sw.read("out/x.npz")
    np.testing.assert_array_equal(found["b"].samples, wanted.signal)
    np.testing.assert_array_equal(found["a"].samples, before["a"])
    assert json.loads(ran.out)["settings"]["strength"] == 0.5


def test_a_spectrum_keeps_its_axis_and_gets_no_rate(stillwave, tone):
    shifts = 25 + 0.7 * np.arange(len(tone))
    np.savetxt("in.txt", np.c_[shifts, sw.signals.add_noise(tone, 10)])
    ran = stillwave(f"denoise in.txt --kind spectrum {QUICK}")
    assert (ran.status, "Hz" in ran.out) == (0, False)
    np.testing.assert_array_equal(np.loadtxt("in_clean.txt")[:, 0], shifts)
    assert stillwave("denoise in.txt --kind spectrum --errors -o errors.csv").status == 0
    table = pd.read_csv("errors.csv")
    assert (table.shape[1], np.allclose(table.iloc[:, 0], shifts)) == (3, True)


def test_a_span_and_a_file_give_the_same_noise_sample(stillwave, noisy):
    noisy("in.csv").iloc[100:900].to_csv("quiet.csv", index=False)
    assert stillwave(f"denoise in.csv {QUICK} --noise 1:9 -o span.csv").status == 0
    assert stillwave(f"denoise in.csv {QUICK} --noise quiet.csv -o file.csv").status == 0
    assert Path("span.csv").read_bytes() == Path("file.csv").read_bytes() != Path("in.csv").read_bytes()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("denoise missing.csv", "does not exist"),
        ("denoise in.csv --method wobble", "no method 'wobble'"),
        ("denoise in.csv --method smooth --set wobble=3", "no setting 'wobble'"),
        ("denoise in.csv --set wobble", "KEY=VALUE"),
        ("denoise in.csv --channels c", "no channel 'c'"),
        ("denoise in.csv --strength much", "--strength"),
        ("denoise in.csv --fs -1", "above 0"),
        ("denoise in.csv --noise 10:99", "spans 0:15 s"),
        ("denoise in.csv --noise nowhere.wav", "neither a file nor a span"),
        ("denoise in.csv --model in.csv", "not saved by Stillwave"),
        ("denoise in.csv -o out.png", "cannot write"),
        ("denoise in.csv -o in.csv --force", "never overwritten"),
        ("denoise in.csv -o timer.csv", "--force"),
        ("denoise in.csv --report in.csv --force", ".html"),
        ("denoise in.csv --events in.csv --force", "never overwritten"),
        ("denoise in.csv --events timer.csv", "--force"),
        ("denoise in.csv --events in_clean.csv", "different names"),
        ("denoise in.csv --events found.png", ".csv"),
        ("denoise in.csv timer.csv --events timer.csv --force", "never overwritten"),
        ("denoise in.csv --wobble", "--wobble"),
        ("denoise timer.csv --kind ecg", "--fs 250 if it counts milliseconds"),
        ("denoise in.csv timer.csv -o out.csv", "give a folder"),
        ("denoise *.wav", "no file matches"),
        ("cancel in.csv", "--reference"),
        ("cancel in.csv --reference c", "not a file"),
        ("cancel in.csv --reference a --channels a", "its own reference"),
        ("cancel in.csv --reference timer.csv -o timer.csv --force", "never overwritten"),
        ("separate timer.csv", "two or more"),
        ("separate in.csv --remove blinks", "numbers of sources"),
        ("train in.csv --noise 0.1 -o in.csv --force", "never overwritten"),
        ("train in.csv --noise nowhere.wav", "does not exist"),
        ("stream", "no samples"),
        ("stream --pcm u8", "s16le"),
        ("stream --method tv", "needs the whole record"),
        ("methods wobble", "no verb"),
    ],
)
def test_bad_input_exits_2_with_one_line_and_writes_nothing(line, cause, stillwave, noisy):
    pd.DataFrame({"timer": 4 * np.arange(1500), "a": noisy("in.csv")["a"]}).to_csv("timer.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    ran = stillwave(line)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert cause in ran.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("mishap", "status", "cause"), [(KeyboardInterrupt, 130, "stopped"), (MemoryError, 1, "not enough memory")]
)
def test_a_mishap_while_writing_leaves_the_old_output(mishap, status, cause, stillwave, noisy, monkeypatch):
    def fail(path, recording):
        path.write_text("half")
        raise mishap

    noisy("in.csv")
    Path("in_clean.csv").write_text("old")
    monkeypatch.setattr(text, "write", fail)
    ran = stillwave("denoise in.csv --strength 0 --force --report page.html")
    assert (ran.status, cause in ran.err, ran.err.count("\n")) == (status, True, 1)
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "in_clean.csv"]
    assert Path("in_clean.csv").read_text() == "old"


@pytest.mark.parametrize("suffix", ["csv", "wav", "edf", "hea", "npy", "npz", "mat", "parquet", "xlsx"])
def test_a_full_disk_gives_one_message_and_no_file(suffix, stillwave, tone):
    resource = pytest.importorskip("resource")
    np.save("in.npy", tone)
    assert stillwave(f"denoise in.npy --fs 100 --strength 0 -o fits/out.{suffix}").status == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        ran = stillwave(f"denoise in.npy --fs 100 --strength 0 -o out.{suffix}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (ran.status, "space" in ran.err, ran.err.count("\n")) == (1, True, 1)
    assert sorted(os.listdir()) == ["fits", "in.npy"]  # noqa: PTH208


def test_a_job_too_large_for_memory_is_refused(stillwave, monkeypatch):
    soundfile.write("in.flac", np.zeros(100_000), 8000)
    monkeypatch.setattr("stillwave.io.limits.memory_limit", lambda: 2e6)
    ran = stillwave("denoise in.flac")
    assert (ran.status, "GB of memory" in ran.err) == (2, True)


def test_cancel_takes_a_channel_or_a_file(stillwave, tone):
    heard = np.random.default_rng(0).normal(size=len(tone))
    table = pd.DataFrame({"mic": tone + 3 * np.r_[0, 0, heard[:-2]], "ref": heard})
    table.to_csv("both.csv", index=False)
    np.save("mic.npy", table["mic"])
    assert stillwave("cancel both.csv --reference ref").status == 0
    assert stillwave("cancel mic.npy --reference both.csv:ref").status == 0
    cleaned = sw.read("both_clean.csv")
    assert sw.metrics.snr(tone, cleaned["mic"].samples) > 15
    np.testing.assert_array_equal(cleaned["ref"].samples, heard)
    np.testing.assert_array_equal(np.load("mic_clean.npy"), cleaned["mic"].samples)


def test_separate_writes_sources_or_removes_them(stillwave, tone):
    sources = np.array([3 * tone, np.random.default_rng(0).laplace(size=len(tone)) / 3])
    mixing = np.array([[1, 0.6], [0.5, -1]])
    soundfile.write("in.wav", (mixing @ sources).T / 10, 8000, "FLOAT")
    assert stillwave("separate in.wav --method linear").status == 0
    found = soundfile.read("in_sources.wav")[0].T
    assert (sw.metrics.match(sources, found) > 0.99, np.abs(found).max() < 1) == (True, True)
    assert stillwave("separate in.wav --method linear --remove 0 -o rest.wav").status == 0
    assert sw.metrics.correlation(soundfile.read("rest.wav")[0][:, 0], sources[1]) > 0.95


def test_a_trained_model_cleans_a_file(stillwave, noisy, tone):
    before = noisy("in.csv")
    np.save("clean.npy", tone)
    assert stillwave("train clean.npy --fs 100 --noise 0.3 --network lms --epochs 5 -o model.npz").status == 0
    assert stillwave("denoise in.csv --model model.npz").status == 0
    assert sw.metrics.snr(tone, pd.read_csv("in_clean.csv")["a"]) > sw.metrics.snr(tone, before["a"]) + 5
    assert "trained at 100 Hz" in stillwave("denoise in.csv --model model.npz --fs 500 --force").err


def test_inspect_gives_a_command_that_treats_what_it_found(stillwave):
    rng = np.random.default_rng(0)
    np.save("in.npy", np.sin(2 * np.pi * 50 * np.arange(5000) / 500) + 0.1 * rng.normal(size=5000))
    found = json.loads(stillwave("inspect in.npy --fs 500 --json").out)
    assert found["channels"][0]["hum"] == pytest.approx(50, abs=0.1)
    assert found["command"] in stillwave("inspect in.npy --fs 500").out
    assert stillwave(found["command"].removeprefix("stillwave") + f" {QUICK}").status == 0
    assert np.load("in_clean.npy").std() < 0.15


def test_methods_lists_every_table(stillwave):
    listed, shown = json.loads(stillwave("methods --json").out), stillwave("methods").out
    for verb, table in {"denoise": sw.denoising, "cancel": sw.cancelling, "separate": sw.separation}.items():
        assert list(listed[verb]) == list(table.METHODS)
        assert all(table.METHODS.summary(name) in shown for name in table.METHODS)


def test_the_demo_measures_a_gain(stillwave):
    ran = stillwave("demo")
    before, after = (float(line.split()[-2]) for line in ran.out.splitlines()[-2:])
    assert (ran.status, after > before + 5, list(Path().iterdir())) == (0, True, [])


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "stillwave", "denoise", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ("--strength" in ran.stdout, "numpy" in ran.stderr) == (True, False)


@pytest.mark.parametrize("on_terminal", [False, True])
def test_only_long_work_shows_progress(on_terminal, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    for seconds, shown in ((0, False), (60, True)):
        monkeypatch.setattr(terminal.time, "monotonic", lambda: 0)
        with terminal.showing_progress():
            monkeypatch.setattr(terminal.time, "monotonic", lambda now=seconds: now)
            progress.report("Denoising", 0.25)
        assert ("25%" in capsys.readouterr().err) == shown


def test_a_name_cannot_send_codes_to_the_terminal(stillwave, tone):
    sw.write("in.npz", sw.Recording([sw.Channel("a\x1b[2J", tone)]))
    assert "a [2J" in stillwave("denoise in.npz --strength 0").out


def test_a_short_table_needs_no_slow_import(tmp_path):
    path = tmp_path / "in.csv"
    np.savetxt(path, sw.signals.add_noise(sw.signals.ecg(10), 6), header="x", comments="")
    words = ["denoise", str(path), "--force"]
    program = f"import sys; from stillwave.cli import main; main({words}); print(*sys.modules)"
    for _ in range(2):  # compiling imports more
        loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"pandas", "plotly", "scipy.signal", "scipy.ndimage"} & set(loaded)
