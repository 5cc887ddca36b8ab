import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stillwave as sw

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
    pd.testing.assert_frame_equal(found, table.assign(mic=sw.adaptive.NLMS(4).process(mic, HEARD)))


@pytest.mark.parametrize(
    ("form", "dtype", "full"), [("s16le", "<i2", 2**15), ("s32le", "<i4", 2**31), ("f32le", "<f4", 1)]
)
def test_pcm_is_cancelled_as_the_filter_does_it(form, dtype, full, stillwave, mic):
    frames = (np.c_[mic, HEARD] * full).astype(dtype)
    found = np.frombuffer(stillwave(f"stream --pcm {form} --reference 1 --taps 4", frames.tobytes(), 333).raw, dtype)
    np.testing.assert_array_equal(found[1::2], frames[:, 1])
    np.testing.assert_allclose(found[::2] / full, sw.adaptive.NLMS(4).process(*(frames.T / full)), atol=2**-15)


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


def test_a_row_comes_out_before_the_input_ends():
    command = [sys.executable, "-m", "stillwave", "stream", "--reference", "1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print("0.5,0.25", file=process.stdin, flush=True)
        assert process.stdout.readline() == "0.5,0.25\n"
