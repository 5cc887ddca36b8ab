"""Files in and out, whole commands, streams and many files."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import soundfile

import stillwave as sw
from benchmarks.measure import peak_megabytes, seconds, table
from stillwave import report
from stillwave.data.results import Cleaned

FS = 360
COMMAND = [sys.executable, "-m", "stillwave"]
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def processor_clock():
    """Of all threads and child processes. Unlike the time of day, it gains nothing from a second core."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def processor_seconds(job):
    began = processor_clock()
    job()
    return processor_clock() - began


def command(*words, **more):
    return lambda: subprocess.run([*COMMAND, *map(str, words)], check=True, capture_output=True, **more)


def ecg(length, leads=2, seed=0, data=None):
    """Record 100 of MIT-BIH, or a generated ECG, repeated to any length under fresh noise."""
    if data:
        clean = [channel.samples for channel in sw.read(data / "ecg/mitdb/100.hea").channels]
    else:
        clean = [sw.signals.ecg(min(length / FS, 600), FS, seed=seed) * gain for gain in (1, -0.6)]
    rng = np.random.default_rng(seed)
    rows = [(np.resize(row, length) + 0.05 * rng.standard_normal(length)).round(4) for row in clean[:leads]]
    return sw.Recording([sw.Channel(f"lead {i}", row, FS, "mV") for i, row in enumerate(rows)])


def large_tables(folder):
    rows = 2_000_000
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 4)).round(6), columns=list("abcd"))
    timed = values.assign(time=np.arange(rows) / 1000)[["time", *"abcd"]]
    dated = values[list("abc")].set_index(pd.date_range("2024-01-01", periods=rows, freq="ms", name="time"))
    forms = {
        "commas": (timed, {}),
        "semicolons and decimal commas": (timed, {"sep": ";", "decimal": ","}),
        "spaces": (timed, {"sep": " "}),
        "ISO time stamps": (dated.reset_index(), {}),
    }
    path = folder / "large.txt"
    for name, (frame, dialect) in forms.items():
        frame.to_csv(path, index=False, **dialect)
        jobs = (lambda: sw.read(path), lambda dialect=dialect: pd.read_csv(path, **dialect))
        ours, theirs = seconds(*jobs)
        memory = peak_megabytes(f"import stillwave; stillwave.read({str(path)!r})")
        yield name, round(path.stat().st_size / 1e6), ours / theirs, *map(processor_seconds, jobs), round(memory)


def formats(folder, data):
    for suffix in (".csv", ".parquet", ".xlsx", ".wav", ".flac", ".edf", ".bdf", ".hea", ".mat", ".npz", ".h5"):
        recording, path = ecg(FS * (120 if suffix == ".xlsx" else 3600), data=data), folder / f"format{suffix}"
        jobs = (partial(sw.write, path, recording), partial(sw.read, path))
        writing, reading = [processor_seconds(job) for job in jobs * 2][2:]
        yield suffix, *(2e-6 * len(recording[0].samples) / spent for spent in (reading, writing))


def whole_processes(folder, data):
    sw.write(folder / "short.csv", ecg(10 * FS, leads=1, data=data))
    jobs = {"`stillwave --help`": command("--help")}
    jobs["`denoise`, a 10-second CSV"] = command("denoise", folder / "short.csv", "--force")
    jobs["the same with `--report`"] = command(
        "denoise", folder / "short.csv", "--force", "--report", folder / "r.html"
    )
    return zip(jobs, seconds(*jobs.values(), repeats=5), map(processor_seconds, jobs.values()), strict=True)


def many_files(folder, data):
    (folder / "many").mkdir()
    for i in range(200):
        sw.write(folder / f"many/{i}.csv", ecg(10 * FS, leads=1, seed=i, data=data))
    words = ("denoise", folder / "many", "-o", folder / "cleaned")
    first = min(os.sched_getaffinity(0))
    jobs = {
        "one core": command(*words, "--force", env=ONE_THREAD, preexec_fn=lambda: os.sched_setaffinity(0, {first})),
        "`--jobs 2`": command(*words, "--force", "--jobs", 2),
        "a rerun": command(*words),
    }
    times = seconds(*jobs.values(), repeats=1)
    return zip(jobs, times, times[0] / times, map(processor_seconds, jobs.values()), strict=True)


def streams(folder):
    rng = np.random.default_rng(0)
    frames = rng.integers(-9000, 9000, (1_000_000, 2), dtype="<i2")
    lines = pd.DataFrame(frames).to_csv(index=False, header=False).encode()
    for name, content, words in (("CSV lines", lines, []), ("PCM", frames.tobytes(), ["--pcm", "s16le"])):
        for millions in (1, 10):
            (folder / "stream").write_bytes(content * millions)
            began = processor_clock()
            memory = peak_megabytes(
                f"import os, sys; from stillwave.cli import main; sys.stdin = open({str(folder / 'stream')!r}); "
                f"sys.stdout = open(os.devnull, 'w'); main({['stream', '--reference', '1', *words]}); "
                "sys.stdout = sys.__stdout__"
            )
            yield name, millions, processor_clock() - began, round(memory)


def a_day(folder, data):
    """The command is timed against the time that it spends inside `denoise`."""
    day = ecg(24 * 3600 * FS, data=data)
    sw.write(folder / "day.edf", day)
    page = report.render(Cleaned(signal=day, removed=day, ok=True, notes=(), method="auto", settings={}))
    del day
    began = processor_clock()
    memory = peak_megabytes(
        "import time, stillwave.denoising as verbs; from stillwave.cli import main\n"
        "def timed(*a, inner=verbs.denoise, **k):\n"
        "    began = time.process_time(); result = inner(*a, **k)\n"
        f"    print(time.process_time() - began, file=open({str(folder / 'inner')!r}, 'a')); return result\n"
        f"verbs.denoise = timed; assert not main(['denoise', {str(folder / 'day.edf')!r}])"
    )
    whole, inner = processor_clock() - began, np.loadtxt(folder / "inner").sum()
    yield whole, inner, whole / inner, round(memory), len(page.encode()) / 1e6


def long_files(folder):
    """The memory that each further byte of a file takes. Its 32 channels hold counts of 16 bits."""
    for suffix in (".edf", ".bdf", ".wav", ".hea", ".h5"):
        sizes, peaks, path = [], [], folder / f"long{suffix}"
        for length in (2**21, 2**22):
            counts = np.random.default_rng(0).integers(-999, 999, (length, 32), np.int16)
            if suffix == ".wav":
                soundfile.write(path, counts, 256)
            elif suffix == ".h5":
                with h5py.File(path, "w") as file:
                    file["x"] = counts
            else:
                sw.write(path, sw.Recording([sw.Channel(f"E{i}", row, 256) for i, row in enumerate(counts.T)]))
            words = ["denoise", str(path), "--method", "wavelet", "--force"]
            peaks.append(1e6 * peak_megabytes(f"from stillwave.cli import main; assert not main({words})"))
            sizes.append((path.with_suffix(".dat") if suffix == ".hea" else path).stat().st_size)
        yield suffix, (peaks[1] - peaks[0]) / (sizes[1] - sizes[0])


def run(data):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        table(["Table", "MB", "Time over pandas'", "`read` (CPU s)", "pandas (CPU s)", "Peak MB"], large_tables(folder))
        table(["Format", "Read (million samples a CPU second)", "Write"], formats(folder, data))
        table(["Whole process", "Seconds", "CPU s"], whole_processes(folder, data))
        table(["200 files of 10 s", "Seconds", "Speed-up", "CPU s"], many_files(folder, data))
        table(["Long file", "Bytes of memory for each further byte"], long_files(folder))
        table(["Stream through NLMS", "Million rows", "CPU s", "Peak MB"], streams(folder))
        table(
            ["A day of two leads, EDF to EDF (CPU s)", "In `auto`", "Ratio", "Peak MB", "Report MB"],
            a_day(folder, data),
        )
