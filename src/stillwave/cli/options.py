"""The options that several commands share."""

from typing import Annotated, Any, TypeAlias

from typer import Argument, Option


def option(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


Inputs: TypeAlias = Annotated[list[str], Argument(metavar="IN", help="Files, folders or patterns such as '*.csv'.")]
Output: TypeAlias = Annotated[
    str | None,
    option(
        "OUT",
        "A folder, or a file of any writable format. [default: NAME_clean.EXT or NAME_sources.EXT]",
        "-o",
        "--output",
    ),
]
Method: TypeAlias = Annotated[str | None, option("NAME", "One of those that `stillwave methods` lists.")]
Settings: TypeAlias = Annotated[list[str] | None, option("KEY=VALUE", "A setting of the method. May repeat.", "--set")]
Model: TypeAlias = Annotated[str | None, option("FILE", "A saved model or filter, in place of --method.")]
Rate: TypeAlias = Annotated[float | None, option("HZ", "The sample rate, in place of the file's own.")]
Channels: TypeAlias = Annotated[
    str | None, option("A,B", "Treat only these, by name or by number from 0. The rest pass unchanged.")
]
Taps: TypeAlias = Annotated[int | None, option("N", "The length of the filter, in samples.")]
Decimal: TypeAlias = Annotated[str | None, option("MARK", "The decimal mark of a text file that leaves it in doubt.")]
Encoding: TypeAlias = Annotated[str | None, option("NAME", "The encoding of a text file, such as cp1251 or shift_jis.")]
Time: TypeAlias = Annotated[str | None, option("COLUMN", "The column of a table that tells the time. '' for none.")]
By: TypeAlias = Annotated[str | None, option("A,B", "The columns that say which series a row is of. '' for none.")]
NaValues: TypeAlias = Annotated[str | None, option("99,MM", "Codes for \"no reading\". '' for none at all.")]
Report: TypeAlias = Annotated[str | None, option("PAGE.html", "Also write a page that shows what was done.")]
Events: TypeAlias = Annotated[str | None, option("FILE.csv", "Also write a table of what was found, such as beats.")]
Json: TypeAlias = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force: TypeAlias = Annotated[bool, Option("--force", help="Replace outputs that exist. An input is never replaced.")]
Jobs: TypeAlias = Annotated[int, option("N", "Work on this many files at once.")]
Scheduler: TypeAlias = Annotated[str | None, option("ADDRESS", "Work on the Dask cluster with this scheduler.")]
