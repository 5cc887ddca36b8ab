"""Moved to `stillwave.data.schema`."""

from collections.abc import Sequence

from stillwave.data.declared import Declared
from stillwave.data.schema import Field as Series
from stillwave.data.schema import Timeline, infer

__all__ = ["Series", "Timeline", "roles", "timeline"]


def roles(columns: Sequence[Series], ordered: bool = True) -> list[str]:
    return list(infer(columns, Declared(by=()), ordered=ordered).roles.values())


def timeline(columns: Sequence[Series], kinds: Sequence[str], stated: float | None, given: float | None) -> Timeline:
    from stillwave.data.schema import Schema
    from stillwave.data.schema.roles import best_axis

    schema = Schema(dict(enumerate(kinds)), {}, {}, ())
    return schema.timeline(columns, best_axis(columns, schema.roles, None, True), None, stated, given)
