"""Scaling, timing, peak memory and tables, shared by all benchmarks."""

import subprocess
import sys
import time

import numpy as np


def standard(x):
    """Each row with zero mean and unit variance."""
    return (x - x.mean(axis=-1, keepdims=True)) / x.std(axis=-1, keepdims=True)


def seconds(*jobs, repeats=3):
    """The median time of each job. They run in turns, after one warm-up each."""
    times = np.empty((repeats + 1, len(jobs)))
    for row in times:
        for i, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            row[i] = time.perf_counter() - start
    return np.median(times[1:], axis=0)


def peak_megabytes(code):
    """The peak resident memory of a fresh interpreter that runs `code`. Linux only."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    done = subprocess.run([sys.executable, "-c", code + report], check=True, capture_output=True, text=True)
    return int(done.stdout.split()[-1]) / 1000


def table(header, rows):
    """Print rows as they come, in Markdown."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(f"{v:.3g}" if isinstance(v, float) else str(v) for v in row) + " |", flush=True)
