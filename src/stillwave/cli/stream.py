"""`stillwave stream`."""

from pathlib import Path
from typing import Annotated

from stillwave.cli import options as o


def stream(
    reference: Annotated[str | None, o.option("A,B", "Cancel what these columns hear, in place of denoising.")] = None,
    channels: o.Channels = None,
    method: o.Method = None,
    settings: o.Settings = None,
    taps: o.Taps = None,
    model: o.Model = None,
    save: Annotated[str | None, o.option("FILE", "Save the state at the end, for --model.")] = None,
    learn: Annotated[int, o.option("N", "The samples that the denoiser first learns from. [default: 4096]")] = 4096,
    fs: o.Rate = None,
    pcm: Annotated[str | None, o.option("TYPE", "Raw samples, not lines: s16le, s24le, s32le, f32le or f64le.")] = None,
    width: Annotated[int | None, o.option("N", "The channels in a PCM frame. [default: as many as are named]")] = None,
    decimal: o.Decimal = None,
    force: o.Force = False,
) -> None:
    """Clean CSV lines or raw PCM from standard input as they come."""
    import sys

    from stillwave.cli import choices, pipes, pump
    from stillwave.core.errors import check_count
    from stillwave.io.files import check_target

    choices.check_alone(model, method, settings)
    if save:
        check_target(Path(save), [], force)
    plan = pump.Plan(reference, channels, method, choices.parse_settings(settings), taps, model, fs, learn)
    check_count("--learn", learn, 1, 10**7)
    if pcm:
        pipe: pipes.Pipe = pipes.PCMPipe(
            sys.stdin.buffer, sys.stdout.buffer, pcm, plan.least_width() if width is None else width
        )
    else:
        pipe = pipes.TextPipe(sys.stdin.buffer, sys.stdout.buffer, decimal)
    pump.pump(pipe, plan, save)
