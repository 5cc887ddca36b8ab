"""`stillwave stream`."""

from typing import Annotated

import typer

from stillwave.cli import options as o
from stillwave.cli import terminal
from stillwave.core.errors import InputError

_ROWS_THAT_SHOW_A_TABLE = 256  # a denoiser that must first learn is in no hurry


def stream(
    reference: Annotated[str | None, o.option("A,B", "Cancel what these columns hear, in place of denoising.")] = None,
    channels: o.Channels = None,
    kind: Annotated[
        str | None, o.option("KIND", "speech, to take out the noise that goes on in its pauses.", "--kind")
    ] = None,
    spikes: Annotated[bool, typer.Option("--spikes", help="Repair isolated spikes, which otherwise stay.")] = False,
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
    time: o.Time = None,
    by: o.By = None,
    na_values: o.NaValues = None,
    force: o.Force = False,
) -> None:
    """Clean CSV lines or raw PCM from standard input as they come."""
    import sys

    from stillwave.cli import choices, pipes, pump
    from stillwave.core.errors import check_count
    from stillwave.data.declared import Declared
    from stillwave.io.formats import Hints

    choices.check_alone(model, method, settings)
    check_count("--learn", learn, 256, 10**7)
    fitting = {name: value for name, value in {"kind": kind and kind.lower(), "spikes": spikes}.items() if value}
    parsed, declared = choices.parse_settings(settings), Declared.from_flags(time, by, na_values)
    plan = pump.Plan(reference, channels, method, parsed, taps, model, fs, learn, save, fitting)
    plan.check(force)
    prototype, source, sink = plan.prototype(), pipes.Source(sys.stdin.buffer), sys.stdout.buffer
    if declared.na_values == () or (pcm and declared != Declared()):
        raise InputError("a stream takes --time, --by and --na-values only for text, and always knows codes like -9999")
    if pcm:
        pipe: pipes.Pipe = pipes.PCMPipe(source, sink, pcm, plan.least_width() if width is None else width)
    elif width is not None:
        raise InputError("--width counts the channels of raw samples; give --pcm too, or leave it out")
    else:
        from stillwave.cli.lines import TextPipe

        patience = 1 if prototype else _ROWS_THAT_SHOW_A_TABLE
        hints = Hints(decimal=decimal, declared=declared)
        pipe = TextPipe(source, sink, hints, plan.least_width(), patience, eager=bool(reference and not model))
    with source.ended_by_signals():
        try:
            pump.pump(pipe, plan, prototype)
        except InputError as error:
            if not source.stopped:
                raise
            pipes.warn(terminal.explain(error))
    if source.stopped:
        raise KeyboardInterrupt
