"""The pretrained perceptron that tells QRS complexes from other peaks."""

import numpy as np

from stillwave.core.arrays import Array
from stillwave.nets.pretrained import Pretrained

LAYERS = 3


class BeatClassifier(Pretrained):
    name = "beat_classifier"

    def odds(self, features: Array) -> Array:
        """For each row of `features`, the log odds of a beat if there is a heart, and those that there is one."""
        x = features
        for layer in range(LAYERS):
            x = (np.maximum(x, 0) if layer else x) @ self.weights[f"{layer}"]
            x += self.weights[f"{layer}.bias"]
        return x.T
