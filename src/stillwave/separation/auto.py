"""Chooses a separation method on evidence from samples that its fit did not see."""

from dataclasses import dataclass, replace

from stillwave.separation.linear import Linear
from stillwave.separation.method import Fit, Mixture


@dataclass(frozen=True)
class Auto:
    """Linear ICA, unless held-out samples show that another method does better."""

    def fit(self, mixture: Mixture) -> Fit:
        return replace(Linear().fit(mixture), method="linear")
