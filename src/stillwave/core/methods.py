"""What a method is, and a verb's table of them, which drives `method=`, the command line and the contract tests."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, ClassVar, Generic, TypeVar

from stillwave.core import progress
from stillwave.core.errors import InputError
from stillwave.core.parallel import in_threads

Given = TypeVar("Given")
Found = TypeVar("Found")


class Method(ABC, Generic[Given, Found]):
    """A frozen dataclass whose fields are its settings. The first line of its docstring is its summary."""

    verb: ClassVar[str]

    @abstractmethod
    def run(self, group: Given) -> Found:
        """Work on all channels that share a rate and a length."""


class ChannelMethod(Method[Sequence[Given], list[Found]]):
    """A method that takes the channels one at a time. One that lets them help each other overrides `run`."""

    side_by_side: ClassVar[bool] = False
    """Whether each channel gets a core, for a method that does not spread one channel over them itself."""

    @abstractmethod
    def estimate(self, channel: Given, /) -> Found:
        """Work on one channel."""

    def run(self, group: Sequence[Given]) -> list[Found]:
        def one(index: int) -> Found:
            with progress.part(index, len(group)):
                return self.estimate(group[index])

        return in_threads(one, range(len(group))) if self.side_by_side else list(map(one, range(len(group))))


class MethodTable(Mapping[str, Callable[..., Any]]):
    """Maps names to method classes, each given as "module:Class" and imported on first use.

    `adopt` makes a method of an object that can serve as one, given whether it was chosen by name.
    """

    def __init__(self, verb: str, homes: Mapping[str, str], adopt: Callable[[Any, bool], Any] | None = None) -> None:
        self.verb, self._homes, self._adopt = verb, homes, adopt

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
        known = self.defaults(key) if settings else {}
        for setting in settings.keys() - known.keys():
            raise InputError(f"method {key} has no setting {setting!r}; it has {', '.join(known) or 'none'}")
        return self[key](**settings)

    def resolve(self, method: object) -> tuple[str, Any]:
        """The name and the `Method` that a user's `method=` stands for."""
        given = self.build(method) if isinstance(method, str) else method
        chosen = (
            given if isinstance(given, Method | type) or not self._adopt else self._adopt(given, given is not method)
        )
        if not isinstance(chosen, Method) or chosen.verb != self.verb:
            raise InputError(f"method is {method!r}; give one of {', '.join(self)}, or an object of such a method")
        return self.name_of(given), chosen

    @property
    def class_names(self) -> list[str]:
        return [home.partition(":")[2] for home in self._homes.values()]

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
