"""`stillwave train`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from stillwave.cli import options as o
from stillwave.cli import terminal
from stillwave.core.errors import InputError


def train(
    inputs: Annotated[list[str], typer.Argument(metavar="CLEAN", help="Clean examples: files, folders or patterns.")],
    noise: Annotated[
        str,
        o.option("NOISE", "A file of noise alone, the deviation of white noise, or a name such as pink.", "--noise"),
    ],
    output: Annotated[
        str, o.option("MODEL", "Where to save the model. [default: model.npz]", "-o", "--output")
    ] = "model.npz",
    snr: Annotated[float | None, o.option("DB", "Bring the noise to this many dB below the examples.")] = None,
    network: Annotated[str | None, o.option("NAME", "fir-mlp (the default), mlp, lms or average.")] = None,
    taps: o.Taps = None,
    hidden: Annotated[
        list[int] | None, o.option("N", "The units of a hidden layer. Repeat it for more layers.")
    ] = None,
    lookahead: Annotated[int | None, o.option("N", "How many later samples an output may use.")] = None,
    epochs: Annotated[int | None, o.option("N", "How many steps to train for.")] = None,
    seed: Annotated[int | None, o.option("N", "The seed of the noise and of the first weights.")] = None,
    fs: o.Rate = None,
    channels: o.Channels = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    json: o.Json = False,
    force: o.Force = False,
) -> None:
    """Fit a model to clean examples, for denoise --model."""
    from stillwave.cli import choices
    from stillwave.cli.planning import find_inputs
    from stillwave.denoising.published import trained
    from stillwave.io.files import check_target, read
    from stillwave.io.formats import Hints

    target = Path(output)
    files = [file for file in find_inputs(inputs, None)[0] if file.resolve() != Path(noise).resolve()]
    recordings = [read(file, fs=fs, decimal=decimal, encoding=encoding) for file in files]
    examples = [recording.select(*choices.chosen(recording, channels)[0]) for recording in recordings]
    heard: Any = noise
    if Path(noise).exists():
        recordings.append(heard := choices.read_second(noise, Hints(fs, decimal, encoding)))
    elif Path(noise).suffix.isascii() and Path(noise).suffix[1:2].isalpha():
        raise InputError(f"{noise} does not exist; check the path")
    else:
        with suppress(ValueError):
            heard = float(noise)
    check_target(target, [source for recording in recordings for source in recording.details["sources"]], force)
    given = {"snr": snr, "network": network, "taps": taps, "hidden": hidden or None, "lookahead": lookahead}
    keywords: dict[str, Any] = {k: v for k, v in {**given, "epochs": epochs, "seed": seed}.items() if v is not None}
    with terminal.showing_progress():
        model = trained.train(examples, heard, **keywords)
    target.parent.mkdir(parents=True, exist_ok=True)
    model.save(target)
    samples = sum(len(channel.samples) for example in examples for channel in example.channels)
    if json:
        terminal.print_json({"output": output, "samples": samples, "fs": model.fs, "lookahead": model.lookahead})
    else:
        print(f"Trained on {samples:,} samples. To use it: stillwave denoise IN --model {terminal.printable(output)}")
