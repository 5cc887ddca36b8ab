import errno
import io
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import stillwave as sw
from stillwave.cli import main
from stillwave.cli.stream import Stream

HEARD = np.random.default_rng(0).uniform(-0.3, 0.3, 1500)


@pytest.fixture
def mic(tone):
    return tone / 10 + np.r_[0, HEARD[:-1]]


@pytest.mark.parametrize("piece", [37, 2**20])
def test_lines_are_cancelled_as_the_filter_does_it(piece, stillwave, mic):
    table = pd.DataFrame({"time": np.arange(1500) / 100, "mic": mic, "ref": HEARD, "tag": "a; b"})
    text = "# run 4\n" + table.to_csv(index=False, sep=";", decimal=",")
    ran = stillwave("stream --reference ref --taps 4", text.encode(), piece)
    found = pd.read_csv(io.StringIO(ran.out), sep=";", decimal=",", skiprows=1)
    assert ran.out.startswith("# run 4\n")
    pd.testing.assert_frame_equal(found, table.assign(mic=sw.adaptive.RLS(4).process(mic, HEARD)))


@pytest.mark.parametrize(
    ("form", "dtype", "full"), [("s16le", "<i2", 2**15), ("s32le", "<i4", 2**31), ("f32le", "<f4", 1)]
)
def test_pcm_is_cancelled_as_the_filter_does_it(form, dtype, full, stillwave, mic):
    frames = (np.c_[mic, HEARD] * full).astype(dtype)
    found = np.frombuffer(stillwave(f"stream --pcm {form} --reference 1 --taps 4", frames.tobytes(), 333).raw, dtype)
    np.testing.assert_array_equal(found[1::2], frames[:, 1])
    np.testing.assert_allclose(found[::2] / full, sw.adaptive.RLS(4).process(*(frames.T / full)), atol=2**-15)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("piece", [1, 99])
def test_any_line_end_and_any_missing_mark_passes(end, piece, stillwave):
    text = end.join(["mic,ref", "0.5,0", "#N/A,0", "", "-1.5,0", ""])
    assert stillwave("stream --reference ref", text.encode(), piece).out.splitlines() == text.splitlines()


def test_24_bits_pass_through_and_half_a_frame_is_refused(stillwave):
    frames = np.c_[np.random.default_rng(0).integers(0, 256, (100, 3)), np.zeros((100, 3))].astype("u1").tobytes()
    assert stillwave("stream --pcm s24le --reference 1", frames).raw == frames
    assert "1 bytes into a frame" in stillwave("stream --pcm s24le --reference 1", frames + b"\0").err


def test_a_saved_filter_goes_on_where_it_stopped(stillwave, mic):
    frames = np.c_[mic, HEARD]
    line = "stream --pcm f64le --reference 1"
    first = stillwave(f"{line} --taps 4 --save f.npz", frames[:700].tobytes()).raw
    second = stillwave(f"{line} --model f.npz", frames[700:].tobytes()).raw
    assert first + second == stillwave(f"{line} --taps 4", frames.tobytes()).raw


def test_a_late_stream_keeps_each_row_at_its_time(stillwave, noisy, tone):
    before = noisy("in.csv")
    model = sw.train(tone, 0.3, network="average")
    model.save("model.npz")
    lines = Path("in.csv").read_text().splitlines(keepends=True)
    lines[500:500] = ["# pause\n", "garbled\n"]
    ran = stillwave("stream --model model.npz", "".join(lines).encode(), 4000)
    assert (ran.out.splitlines()[500:502], "garbled" in ran.err) == (["# pause", "garbled"], True)
    after = pd.read_csv(io.StringIO(ran.out), skiprows=[500, 501])
    pd.testing.assert_frame_equal(after, before.assign(**{name: model.stream().whole(before[name]) for name in "ab"}))


def test_the_denoiser_learns_and_then_cleans_from_the_first_row(stillwave):
    clean = sw.signals.ecg(20)
    noisy = sw.signals.add_noise(clean, 6)
    ran = stillwave("stream --fs 360", "".join(f"{value},0\n" for value in noisy).encode(), 9000)
    assert sw.metrics.snr(clean, np.loadtxt(ran.out.split(), delimiter=",")[:, 0]) > 12


def test_rows_come_out_before_the_input_ends_and_sigterm_saves(tmp_path):
    command = [sys.executable, "-m", "stillwave", "stream", "--reference=1", "--taps=3", "--save", tmp_path / "f.npz"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for line in ("0.5,0.25\n", "0.1,0\n"):
            print(line, end="", file=process.stdin, flush=True)
            assert process.stdout.readline().endswith(line[3:])
        process.terminate()
        assert (process.stdout.read(), process.wait()) == ("", 130)
    assert sw.load(tmp_path / "f.npz").taps == 3


class Interrupted(io.BytesIO):
    """A pipe during whose last read a signal comes."""

    def __init__(self, content, number):
        super().__init__(content)
        self.number = number

    def read1(self, size=-1):
        chunk = super().read1(4000)
        assert chunk, "it read on after the signal"
        if self.tell() == len(self.getvalue()):
            os.kill(os.getpid(), self.number)
        return chunk


@pytest.mark.parametrize(("count", "number"), [(100, signal.SIGINT), (1000, signal.SIGTERM), (1500, signal.SIGINT)])
def test_a_signal_loses_no_row_even_while_learning(count, number, tone, tmp_path, monkeypatch, capsysbinary):
    noisy = (tone + 0.3 * np.random.default_rng(0).normal(size=len(tone)))[:count]
    text = "x\n" + "".join(f"{value}\n" for value in noisy) + "0.1"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Interrupted(text.encode(), number)))
    assert main(["stream", "--learn", "1200", "--save", str(tmp_path / "s.npz")]) == 130
    _, *rows, half = capsysbinary.readouterr().out.decode().split("\n")
    assert (len(rows), half, (tmp_path / "s.npz").exists()) == (count, "0.1", count > 256)
    assert np.std(np.array(rows, float) - tone[:count]) < (0.15 if count > 256 else 0.4)


@pytest.mark.parametrize(("options", "status"), [("", 0), ("--channels nobody", 2)])
def test_rows_that_cannot_be_cleaned_still_come_out(options, status, stillwave):
    text = "t,x\n" + "".join(f"{i},{value}\n" for i, value in enumerate(HEARD[:50]))
    ran = stillwave(f"stream {options}", text.encode())
    assert (ran.status, ran.out) == (status, text)


def test_infinity_is_a_gap(stillwave, mic):
    frames = np.c_[mic, HEARD]
    frames[700, 0], frames[900, 1] = np.inf, -np.inf
    gaps = np.where(np.isinf(frames), np.nan, frames)
    expected = np.nan_to_num(sw.adaptive.RLS(4).process(*gaps.T), nan=np.inf)
    ran = stillwave("stream --reference 1 --taps 4", "".join(f"{a},{b}\n" for a, b in frames).encode())
    np.testing.assert_array_equal(np.loadtxt(ran.out.split(), delimiter=",")[:, 0], expected)
    ran = stillwave("stream --reference 1 --taps 4 --pcm f64le", frames.tobytes())
    np.testing.assert_array_equal(np.frombuffer(ran.raw)[::2], expected)


@pytest.mark.parametrize("piece", [5, 2**20])
@pytest.mark.parametrize(
    ("half", "form"),
    [
        (b"25\n", "{0},{1},ok"),
        (b"5,0.25\n", "{0},{1},7"),
        (b"\xf8\x00\xfe3\n", "{0} {1}"),
        (b"f:0.25\n", "mic:{0},ref:{1}"),
        (b"", '"{0}","{1}","a, ""b"""'),
    ],
)
def test_half_a_first_line_does_not_fix_the_width(half, form, piece, stillwave, mic):
    def text(values):
        return half + "".join(form.format(a, b) + "\n" for a, b in zip(values, HEARD[:40], strict=True)).encode()

    reference, channel = ("ref", "mic") if "ref" in form else (1, 0)
    ran = stillwave(f"stream --reference {reference} --channels {channel} --taps 4", text(mic[1:41]), piece)
    assert ran.raw == text(sw.adaptive.RLS(4).process(mic[1:41], HEARD[:40]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--reference 1 --save nowhere/f.npz", "no folder"),
        ("--reference 1 --save . --force", "not a regular file"),
        ("--set window=7", "no setting 'window'"),
        ("--reference 1 --set window=7", "window"),
        ("--taps 8", "--reference"),
        ("--kind ecg --fs 360", "only speech"),
        ("--kind speech", "--fs"),
    ],
)
def test_an_option_that_cannot_work_is_refused_before_any_row_is_read(options, cause, stillwave):
    ran = stillwave(f"stream {options}", b"1,2\n3,4\n")
    assert (ran.status, cause in ran.err, sys.stdin.buffer.tell()) == (2, True, 0)


def test_a_long_table_is_not_cleaned_as_one_series(stillwave, mic):
    text = "t,sensor,value\n" + "".join(f"{i // 2},{'AB'[i % 2]},{x + 50 * (i % 2)}\n" for i, x in enumerate(mic))
    ran = stillwave("stream", text.encode())
    assert (ran.status, "several series" in ran.err, ran.out) == (2, True, text)


PIECES = [*(bytes([c]) for c in b',,,;\t \n\n\n\n"#-.:0123\xff\0'), b"1.5,0\n", b"2,0\n", b"inf", b"x:"]


@settings(derandomize=True, deadline=None, database=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.sampled_from(PIECES), max_size=60).map(b"".join),
    st.sampled_from([b"", b"a,b\n1,0\n"]),
    st.integers(3, 99),
)
def test_any_bytes_give_as_many_lines_as_came(stillwave, rest, start, piece):
    content = start + rest + b"\n"
    ran = stillwave("stream --reference 1 --channels 0 --taps 2", content, piece)
    assert (ran.status in (0, 2), ran.raw.count(b"\n")) == (True, content.count(b"\n"))


def test_a_stream_takes_the_schema_that_is_given(stillwave, mic):
    coded = np.where(np.arange(1500) % 100 == 50, 0.25, mic)
    text = "mic,wann,ref\n" + "".join(f"{x},{i / 50},{u}\n" for i, (x, u) in enumerate(zip(coded, HEARD, strict=True)))
    ran = stillwave("stream --reference ref --taps 4 --time wann --na-values 0.25", text.encode())
    expected = sw.adaptive.RLS(4).process(np.where(coded == 0.25, np.nan, coded), HEARD)
    np.testing.assert_array_equal(
        np.loadtxt(ran.out.split()[1:], delimiter=",")[:, 0], np.nan_to_num(expected, nan=0.25)
    )


def test_the_state_is_saved_when_windows_says_that_the_reader_has_gone(mic, tmp_path, monkeypatch):
    class Gone(io.BytesIO):
        def write(self, content):
            if self.tell() > 100:
                raise OSError(errno.EINVAL, "Invalid argument")
            return super().write(content)

    lines = iter(f"{x},{u}\n".encode() for x, u in zip(mic, HEARD, strict=True))
    source = SimpleNamespace(read1=lambda size: next(lines, b""))
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=source))
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=Gone()))
    with pytest.raises(KeyboardInterrupt):
        Stream(reference="1", taps=4, save=tmp_path / "f.npz").run([])
    assert sw.load(tmp_path / "f.npz").taps == 4


def test_the_command_that_inspect_suggests_runs_for_a_name_with_a_dash(stillwave, noisy):
    noisy("-in.csv")
    shown = stillwave(["inspect", "--na-values=-9", "--time", "time (s)", "--", "-in.csv"]).out
    assert "time (time), a (signal), b (signal), marker (flags or categories), tag (text)" in shown
    assert stillwave(shlex.split(shown.partition("to treat it: stillwave")[2])).status == 0
