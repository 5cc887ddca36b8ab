"""`stillwave methods`."""

from importlib import import_module
from typing import Annotated

import typer

from stillwave.cli import options as o
from stillwave.cli import terminal
from stillwave.core.errors import InputError

_PACKAGES = {"denoise": "denoising", "cancel": "cancelling", "separate": "separation"}


def methods(
    verb: Annotated[str | None, typer.Argument(metavar="[VERB]", help="denoise, cancel or separate.")] = None,
    json: o.Json = False,
) -> None:
    """List the methods of each verb, with their settings."""
    if verb and verb not in _PACKAGES:
        raise InputError(f"there is no verb {verb!r}; choose one of {', '.join(_PACKAGES)}")
    listed = {}
    for name in [verb] if verb else _PACKAGES:
        table = import_module(f"stillwave.{_PACKAGES[name]}").METHODS
        listed[name] = {key: {"summary": table.summary(key), "settings": table.defaults(key)} for key in table}
    kinds = {}
    if "denoise" in listed:
        kinds = {name: kind.summary for name, kind in import_module("stillwave.denoising.kinds").KINDS.items()}
    if json:
        terminal.print_json({**listed, "kinds": kinds})
        return
    for name, entries in listed.items():
        print(f"stillwave {name} --method")
        for key, entry in entries.items():
            print(f"  {key:<12} {entry['summary']}")
            if entry["settings"]:
                print(f"  {'':<12} --set", " ".join(f"{key}={value}" for key, value in entry["settings"].items()))
        print()
    if kinds:
        print("stillwave denoise --kind", *(f"  {name:<12} {summary}" for name, summary in kinds.items()), sep="\n")
