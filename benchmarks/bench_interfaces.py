"""Every method as a function, as a stream and as a command, on a small and on a large input."""

import tempfile
from pathlib import Path

import numpy as np

import stillwave as sw
from benchmarks.bench_files import command, processor_seconds
from benchmarks.measure import table

FS, SMALL, LARGE, BLOCK = 16_000, 4_000, 200_000, 256


def inputs(length):
    rng = np.random.default_rng(0)
    beats = np.resize(sw.signals.ecg(min(length / 360, 600)), length)
    heard = rng.standard_normal(length)
    echo = np.convolve(heard, rng.standard_normal(16) / 4)[:length]
    return {
        "denoise": [sw.signals.add_noise(beats, 6)],
        "cancel": [beats + echo, heard],
        "separate": list(np.array([[1, 0.6], [0.4, -1]]) @ [beats / beats.std(), rng.uniform(-1, 1, length)]),
    }


def function(verb, method, rows):
    given = rows if verb == "cancel" else [np.squeeze(rows)]
    return lambda: getattr(sw, verb)(*given, FS, method=method)


def stream(verb, method, rows):
    """Samples a second in blocks, in millions, or nothing for a method that needs the whole record."""
    if verb == "cancel" and method in sw.adaptive.FILTERS:
        live = sw.adaptive.FILTERS.build(method)
    elif verb == "denoise" and method == "auto":
        live = sw.Denoiser.fit(rows[0][:SMALL], FS)
    elif verb == "denoise" and hasattr(sw.denoising.METHODS[method], "stream"):
        live = sw.denoising.METHODS.build(method).stream()
    else:
        return ""
    blocks = [[row[start : start + BLOCK] for row in rows] for start in range(0, LARGE, BLOCK)]
    live.process(*blocks[0])
    return LARGE / 1e6 / processor_seconds(lambda: [live.process(*block) for block in blocks])


def measure(folder):
    sizes = {SMALL: inputs(SMALL), LARGE: inputs(LARGE)}
    for verb, package in {"denoise": sw.denoising, "cancel": sw.cancelling, "separate": sw.separation}.items():
        for length, cases in sizes.items():
            channels = [sw.Channel(f"ch{i}", row.round(5), FS) for i, row in enumerate(cases[verb])]
            sw.write(folder / f"{length}.csv", sw.Recording(channels))
        for method in package.METHODS:
            function(verb, method, [row[:20_000] for row in sizes[LARGE][verb]])()  # compiles
            options = ["--method", method, "--force", *(["--reference", "ch1"] if verb == "cancel" else [])]
            called = [processor_seconds(function(verb, method, cases[verb])) for cases in sizes.values()]
            commanded = [processor_seconds(command(verb, folder / f"{length}.csv", *options)) for length in sizes]
            yield verb, f"`{method}`", *called, stream(verb, method, sizes[LARGE][verb]), *commanded


def run(data):
    header = ["Verb", "Method", "Function, small (s)", "Large (s)", "Stream (million samples/s)"]
    with tempfile.TemporaryDirectory() as folder:
        table([*header, "Command, small (s)", "Large (s)"], measure(Path(folder)))
