"""The options that several commands share. A command is a dataclass whose fields are its options."""

import ast
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Argument, Option

from stillwave.core.errors import InputError, check_positive
from stillwave.data.declared import Declared, Hints

if TYPE_CHECKING:
    from stillwave.core.methods import MethodTable


def option(metavar: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False, **more)


def _rate(fs: float | None) -> float | None:
    return None if fs is None else check_positive("--fs", fs)


Model: TypeAlias = Annotated[
    Path | None, option("FILE", "A saved model or filter, in place of --method.", resolve_path=True)
]
Taps: TypeAlias = Annotated[int | None, option("N", "The length of the filter, in samples.")]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force: TypeAlias = Annotated[bool, Option("--force", help="Replace outputs that exist. An input is never replaced.")]


@dataclass(kw_only=True)
class Reading:
    """A command that reads samples."""

    fs: Annotated[float | None, option("HZ", "The sample rate, in place of the file's own.", callback=_rate)] = None
    channels: Annotated[
        str | None, option("A,B", "Treat only these, by name or by number from 0. The rest pass unchanged.")
    ] = None
    decimal: Annotated[str | None, option("MARK", "The decimal mark of a text file that leaves it in doubt.")] = None
    time: Annotated[str | None, option("COLUMN", "The column of a table that tells the time. '' for none.")] = None
    by: Annotated[str | None, option("A,B", "The columns that say which series a row is of. '' for none.")] = None
    na_values: Annotated[str | None, option("99,MM", "Codes for \"no reading\". '' for none at all.")] = None

    @property
    def hints(self) -> Hints:
        by, codes = (text and list(filter(None, text.split(","))) for text in (self.by, self.na_values))
        return Hints(self.fs, self.decimal, getattr(self, "encoding", None), Declared.of(self.time, by, codes))


@dataclass(kw_only=True)
class ReadingFiles(Reading):
    inputs: Annotated[list[str], Argument(metavar="IN", help="Files, folders or patterns such as '*.csv'.")]
    encoding: Annotated[str | None, option("NAME", "The encoding of a text file, such as cp1251 or shift_jis.")] = None
    json: Json = False

    def command(self, verb: str, source: Path, **more: object) -> list[str]:
        """The words that run `verb` on one file, read as these options say, with `more` options that are not None."""
        options = {each.name: getattr(self, each.name) for each in fields(Reading)} | {"encoding": self.encoding} | more
        # With "=", and a path that starts with a dot, nothing that starts with a dash is taken for an option.
        words = [f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value is not None]
        return ["stillwave", verb, "./" * str(source).startswith("-") + str(source), *words]


@dataclass(kw_only=True)
class WithMethod:
    method: Annotated[str, option("NAME", "One of those that `stillwave methods` lists.")] = "auto"
    pairs: Annotated[list[str] | None, option("KEY=VALUE", "A setting of the method. May repeat.", "--set")] = None

    def __post_init__(self) -> None:
        if getattr(self, "model", None) and (self.method != "auto" or self.pairs):
            raise InputError("--model brings its own method and settings; leave out --method and --set")
        self.settings: dict[str, Any] = {}
        for pair in self.pairs or ():
            key, equals, text = pair.partition("=")
            if not equals:
                raise InputError(f"--set got {pair!r}; give KEY=VALUE, as in --set window=7")
            value: Any = text
            with suppress(ValueError, SyntaxError, TypeError):
                value = ast.literal_eval(text.capitalize() if text in ("true", "false", "none") else text)
            self.settings[key.strip().replace("-", "_")] = value

    def built(self, table: "MethodTable", name: str = "", **offered: Any) -> Any:
        """The configured method. It takes those of the `offered` values that it has a setting for."""
        known = table.defaults(name := table.listed(name or self.method))
        taken = {key: value for key, value in offered.items() if key in known and value is not None}
        try:
            return table.build(name, **taken | self.settings)
        except TypeError as error:
            raise InputError(f"method {name} cannot be built ({error}); see `stillwave methods`") from None
