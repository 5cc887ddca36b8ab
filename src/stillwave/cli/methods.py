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
    packages = {name: import_module(f"stillwave.{_PACKAGES[name]}") for name in ([verb] if verb else _PACKAGES)}
    tables = {name: package.METHODS for name, package in packages.items()}
    listed = {
        name: {key: {"summary": table.summary(key), "settings": table.defaults(key)} for key in table}
        for name, table in tables.items()
    }
    kinds = {name: {key: kind.summary for key, kind in package.KINDS.items()} for name, package in packages.items()}
    if json:
        terminal.print_json({**listed, "kinds": kinds.get("denoise", {})})
        return
    for name, entries in listed.items():
        print(f"stillwave {name} --method")
        for key, entry in entries.items():
            print(f"  {key:<12} {entry['summary']}")
            if entry["settings"]:
                print(f"  {'':<12} --set", " ".join(f"{key}={value}" for key, value in entry["settings"].items()))
        print(f"\nstillwave {name} --kind", *(f"  {key:<12} {text}" for key, text in kinds[name].items()), "", sep="\n")
