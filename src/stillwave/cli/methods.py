"""`stillwave methods`."""

from dataclasses import dataclass
from typing import Annotated

import typer

import stillwave as sw
from stillwave.cli import terminal
from stillwave.cli.options import Json
from stillwave.core.errors import InputError

_PACKAGES = {"denoise": "denoising", "cancel": "cancelling", "separate": "separation"}


@dataclass(kw_only=True)
class Methods:
    """List the methods of each verb, with their settings."""

    verb: Annotated[str | None, typer.Argument(metavar="[VERB]", help="denoise, cancel or separate.")] = None
    json: Json = False

    def run(self, words: list[str]) -> int:
        if self.verb and self.verb not in _PACKAGES:
            raise InputError(f"there is no verb {self.verb!r}; choose one of {', '.join(_PACKAGES)}")
        listed, kinds = {}, {}
        for verb in [self.verb] if self.verb else _PACKAGES:
            table = (package := getattr(sw, _PACKAGES[verb])).METHODS
            listed[verb] = {key: {"summary": table.summary(key), "settings": table.defaults(key)} for key in table}
            kinds[verb] = {key: kind.summary for key, kind in package.KINDS.items()}
        if self.json:
            terminal.print_json({**listed, "kinds": kinds.get("denoise", {})})
            return 0
        for verb, entries in listed.items():
            print(f"stillwave {verb} --method")
            for key, entry in entries.items():
                print(f"  {key:<12} {entry['summary']}")
                if entry["settings"]:
                    print(f"  {'':<12} --set", " ".join(f"{key}={value}" for key, value in entry["settings"].items()))
            print(f"\nstillwave {verb} --kind", *(f"  {k:<12} {text}" for k, text in kinds[verb].items()), "", sep="\n")
        return 0
