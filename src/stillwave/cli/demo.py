"""`stillwave demo`."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from stillwave.cli import options as o

_SECONDS, _RATE, _SNR = 60, 360, 6


def demo(
    output: Annotated[str | None, o.option("FOLDER", "Keep the files, and a report, here.", "-o", "--output")] = None,
    force: o.Force = False,
) -> int:
    """Clean a generated noisy ECG, and measure the gain."""
    from stillwave import metrics, signals
    from stillwave.cli.app import main
    from stillwave.data.recording import Channel, Recording
    from stillwave.io.files import read, store

    clean = signals.ecg(_SECONDS, _RATE)
    noisy = signals.add_noise(clean, _SNR)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(output or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        store(folder / "ecg.csv", Recording([Channel("ECG", noisy, _RATE, "mV")]), overwrite=force)
        command = ["denoise", str(folder / "ecg.csv"), *["--force"] * force]
        command += ["--report", str(folder / "ecg.html")] if output else []
        print(f"{_SECONDS} seconds of a generated ECG in white noise. The command sees only the noisy file.\n")
        print(f"$ stillwave {shlex.join(command)}", flush=True)
        if status := main(command):
            raise typer.Exit(status)
        cleaned = read(folder / "ecg_clean.csv")["ECG"].samples
    print(f"\nSNR before: {metrics.snr(clean, noisy):.1f} dB\nSNR after:  {metrics.snr(clean, cleaned):.1f} dB")
    return 0
