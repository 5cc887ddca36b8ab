"""`stillwave demo`."""

import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import stillwave as sw
from stillwave.cli.denoise import Denoise
from stillwave.cli.options import Force, option

_SECONDS, _RATE, _SNR = 60, 360, 6


@dataclass(kw_only=True)
class Demo:
    """Clean a generated noisy ECG, and measure the gain."""

    output: Annotated[Path | None, option("FOLDER", "Keep the files, and a report, here.", "-o", "--output")] = None
    force: Force = False

    def run(self, words: list[str]) -> int:
        from stillwave.io.files import check_target

        clean = sw.signals.ecg(_SECONDS, _RATE)
        noisy, page = sw.signals.add_noise(clean, _SNR), self.output and self.output / "ecg.html"
        with tempfile.TemporaryDirectory() as scratch:
            (folder := self.output or Path(scratch)).mkdir(parents=True, exist_ok=True)
            check_target(folder / "ecg.csv", [], self.force)
            sw.write(folder / "ecg.csv", sw.Recording([sw.Channel("ECG", noisy, _RATE, "mV")]))
            words = [
                "denoise",
                str(folder / "ecg.csv"),
                *["--force"] * self.force,
                *["--report", str(page)] * bool(page),
            ]
            print(f"{_SECONDS} seconds of a generated ECG in white noise. The command sees only the noisy file.\n")
            print(f"$ stillwave {shlex.join(words)}", flush=True)
            Denoise(inputs=words[1:2], force=self.force, report=page).run(words)
            cleaned = sw.read(folder / "ecg_clean.csv")["ECG"].samples
        print(
            f"\nSNR before: {sw.metrics.snr(clean, noisy):.1f} dB\nSNR after:  {sw.metrics.snr(clean, cleaned):.1f} dB"
        )
        return 0
