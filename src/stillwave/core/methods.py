"""A verb's table of methods, which drives `method=`, the command line and the contract tests."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Any

from stillwave.core.errors import InputError


class MethodTable(Mapping[str, Callable[..., Any]]):
    """Maps names to method classes, each given as "module:Class" and imported on first use."""

    def __init__(self, verb: str, homes: Mapping[str, str]) -> None:
        self.verb = verb
        self._homes = homes

    def __getitem__(self, name: str) -> Callable[..., Any]:
        module, _, attribute = self._homes[name].partition(":")
        return getattr(import_module(module), attribute)

    def __iter__(self) -> Iterator[str]:
        return iter(self._homes)

    def __len__(self) -> int:
        return len(self._homes)

    def listed(self, name: str) -> str:
        """`name` as the table spells it. One that it lacks is refused."""
        key = name.lower().replace("_", "-")
        if key not in self._homes:
            raise InputError(f"{self.verb} has no method {name!r}; choose one of {', '.join(self)}")
        return key

    def build(self, name: str, /, **settings: Any) -> Any:
        """The method called `name`, with its defaults but for `settings`."""
        key = self.listed(name)
        known = self.defaults(key)
        for setting in settings.keys() - known.keys():
            raise InputError(f"method {key} has no setting {setting!r}; it has {', '.join(known) or 'none'}")
        return self[key](**settings)

    def class_named(self, attribute: str) -> Callable[..., Any]:
        """A method class by its own name, for a package's `__getattr__`."""
        for name, home in self._homes.items():
            if home.endswith(f":{attribute}"):
                return self[name]
        raise AttributeError(f"{self.verb} has no method class {attribute!r}")

    def name_of(self, method: object) -> str:
        """The name under which the class of a configured method is listed, or else the name of that class."""
        home = f"{type(method).__module__}:{type(method).__name__}"
        return next((name for name, listed in self._homes.items() if listed == home), type(method).__name__)

    def defaults(self, name: str) -> dict[str, Any]:
        """Each setting of a method with its default, which is None where there is none."""
        parameters = inspect.signature(self[name]).parameters.values()
        return {p.name: None if p.default is p.empty else p.default for p in parameters}

    def summary(self, name: str) -> str:
        return (inspect.getdoc(self[name]) or "").partition("\n")[0]
