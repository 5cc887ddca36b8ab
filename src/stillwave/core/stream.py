"""The base of everything that cleans a signal block by block."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from stillwave.core.arrays import Array
from stillwave.core.state import Saveable


class Stream(Saveable):
    """Has `process(block)`, or `process(block, reference)` if it cancels.

    That returns as many samples as it gets, late by `latency`. How the input is cut never changes the output.
    """

    process: Callable[..., Array]

    @property
    def latency(self) -> int:
        """How many samples the output is late."""
        return 0

    @abstractmethod
    def flush(self) -> Array:
        """The last `latency` samples, once the input has ended."""

    @abstractmethod
    def reset(self) -> None:
        """Forget the input so far."""

    def whole(self, *record: Array) -> Array:
        """Process and flush a record, and take the delay off.

        Parameters
        ----------
        *record : array
            What `process` takes.

        Returns
        -------
        array
            The cleaned record, in step with the input.
        """
        return np.concatenate([self.process(*record), self.flush()])[self.latency :]
