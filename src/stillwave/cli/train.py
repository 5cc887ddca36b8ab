"""`stillwave train`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import stillwave as sw
from stillwave.cli import choices, terminal
from stillwave.cli.options import Force, ReadingFiles, Taps, option
from stillwave.core.errors import InputError

_KEYWORDS = ("snr", "network", "taps", "hidden", "lookahead", "epochs", "seed")


@dataclass(kw_only=True)
class Train(ReadingFiles):
    """Fit a model to the clean examples IN, for denoise --model."""

    noise: Annotated[
        str, option("NOISE", "A file of noise alone, the deviation of white noise, or a name such as pink.", "--noise")
    ]
    output: Annotated[str, option("MODEL", "The model's file. [default: model.npz]", "-o", "--output")] = "model.npz"
    snr: Annotated[float | None, option("DB", "Bring the noise to this many dB below the examples.")] = None
    network: Annotated[str | None, option("NAME", "fir-mlp (the default), mlp, lms or average.")] = None
    taps: Taps = None
    hidden: Annotated[list[int] | None, option("N", "The units of a hidden layer. Repeat it for more layers.")] = None
    lookahead: Annotated[int | None, option("N", "How many later samples an output may use.")] = None
    epochs: Annotated[int | None, option("N", "How many steps to train for.")] = None
    seed: Annotated[int | None, option("N", "The seed of the noise and of the first weights.")] = None
    force: Force = False

    def run(self, words: list[str]) -> int:
        from stillwave.cli.planning import find_inputs
        from stillwave.io.files import check_target, open_recording

        target, file = Path(self.output), Path(self.noise)
        files = [each for each in find_inputs(self.inputs)[0] if each.resolve() != file.resolve()]
        recordings = [choices.in_memory(open_recording(each, self.hints)) for each in files]
        examples = [recording.select(*choices.chosen(recording, self.channels)[1]) for recording in recordings]
        noise: Any = self.noise
        if file.exists():
            recordings.append(noise := choices.read_second(noise, self.hints))
        elif file.suffix.isascii() and file.suffix[1:2].isalpha():
            raise InputError(f"{noise} does not exist; check the path")
        else:
            with suppress(ValueError):
                noise = float(noise)
        check_target(target, [source for each in recordings for source in each.details["sources"]], self.force)
        with terminal.showing_progress():
            model = sw.train(examples, noise, **{k: vars(self)[k] for k in _KEYWORDS if vars(self)[k] is not None})
        target.parent.mkdir(parents=True, exist_ok=True)
        model.save(target)
        samples = sum(len(channel.samples) for example in examples for channel in example.channels)
        if self.json:
            terminal.print_json({"output": target, "samples": samples, "fs": model.fs, "lookahead": model.lookahead})
        else:
            terminal.say(f"Trained on {samples:,} samples. To use it: stillwave denoise IN --model {target}")
        return 0
