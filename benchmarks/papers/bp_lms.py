"""The four simulations of Xiu and Yan's BP-LMS, at the paper's settings and against retuned baselines."""

from dataclasses import dataclass
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.measure import table
from stillwave.adaptive import BPLMS, LMS, NLMS, VSSLMS, NeuralNLMS, StepNetwork

SAMPLES, RUNS = 1000, 200
SYSTEM = np.array([0.25, 0.75, 1, 0.75, 0.25])
PUBLISHED = {2: {"LMS": "400+", "NLMS": "300+", "VSS": "250+", "BP-LMS": "150"}}


@dataclass(frozen=True)
class Simulation:
    number: int
    taps: int
    hidden: int
    variances: tuple[float, float]  # of the input and the noise: the description that decides on reuse
    vss: dict
    steps: tuple[float, float]
    within: float

    def draw(self, rng):
        """One run: the desired signal and the filter's input."""
        count = SAMPLES + self.taps - 1
        noise = np.sqrt(self.variances[1]) * rng.standard_normal(count)
        if self.number <= 2:
            sine = np.sin(2 * np.pi * (np.arange(count) / 20 + rng.random()))
            return sine, sine + noise
        white = np.sqrt(self.variances[0]) * rng.standard_normal(count)
        return np.convolve(white, SYSTEM)[:count] + noise, white

    def least_error(self):
        """The mean squared error of the Wiener filter."""
        if self.number > 2:
            return self.variances[1]
        lags = np.arange(self.taps)
        sine = 0.5 * np.cos(2 * np.pi * (lags[:, None] - lags) / 20)
        return 0.5 - sine[0] @ np.linalg.solve(sine + self.variances[1] * np.eye(self.taps), sine[0])


_SINE = {"vss": {"step": 0.003, "least": 0.0001, "most": 0.008}, "steps": (0.005, 0.2), "within": 0.17}
_SYSTEM = {"vss": {"step": 0.005, "least": 0.0005, "most": 0.05}, "steps": (0.0005, 0.05), "within": 0.22}
SIMULATIONS = (
    Simulation(1, 10, 25, (0.5, 0.04), **_SINE),
    Simulation(2, 10, 25, (0.5, 0.09), **_SINE),
    Simulation(3, 5, 15, (1, 0.01), **_SYSTEM),
    Simulation(4, 5, 15, (1.21, 0.04), **_SYSTEM),
)


def contestants(simulation, network):
    taps, vss = simulation.taps, partial(VSSLMS, simulation.taps, alpha=0.97, textbook=True)
    return {
        "LMS": lambda: LMS(taps, 0.005, textbook=True),
        "NLMS": lambda: NLMS(taps, 0.15, floor=2, textbook=True),
        "VSS": lambda: vss(gamma=0.0008, **simulation.vss),
        "BP-LMS": lambda: BPLMS(taps, network, textbook=True),
        "LMS, retuned": lambda: LMS(taps, 0.05, textbook=True),
        "VSS, retuned": lambda: vss(gamma=0.008, step=0.05, least=0.0005, most=0.05),
        "NeuralNLMS": lambda: NeuralNLMS(taps),
    }


def errors(live, desired, heard):
    """The filter starts to adapt, and the count to run, once its taps are full."""
    start, live.frozen = live.taps - 1, True
    live.process(desired[:start], heard[:start])
    live.frozen = False
    return live.process(desired[start:], heard[start:])


def converged(curve, least_error):
    """The first sample from which the next ten average less than twice the Wiener error."""
    below = sliding_window_view(curve, 10).mean(1) < 2 * least_error
    return int(below.argmax()) if below.any() else None


def run(data, figures):
    rng, trained, rows = np.random.default_rng(0), {}, []
    figure, panels = plt.subplots(2, 2, figsize=(11, 7), layout="constrained")
    for simulation, panel in zip(SIMULATIONS, panels.flat, strict=True):
        known = trained.setdefault(simulation.taps, [])
        if network := StepNetwork.reuse(known, simulation.variances, simulation.within):
            origin = f"reused, at distance {network.distance(simulation.variances):.3f}"
        else:
            least, most = simulation.steps
            examples = [simulation.draw(rng) for _ in range(20)]
            settings = {"least": least, "most": most, "hidden": simulation.hidden, "task": simulation.variances}
            network, origin = StepNetwork.train(examples, simulation.taps, **settings), "trained"
            known.append(network)
        runs, floor, cells = [simulation.draw(rng) for _ in range(RUNS)], simulation.least_error(), {}
        for name, make in contestants(simulation, network).items():
            curve = np.mean([errors(make(), *one) ** 2 for one in runs], axis=0)
            cells[name] = f"{converged(curve, floor)} ({curve[-200:].mean() / floor:.2f})"
            smooth = sliding_window_view(curve, 5).mean(1)
            panel.loglog(np.arange(len(smooth)) + 3, smooth, ":" if "," in name else "-", lw=1.3, label=name)
        rows.append([simulation.number, origin, *cells.values()])
        if published := PUBLISHED.get(simulation.number):
            rows.append([f"{simulation.number}, published", "reused", *(published.get(name, "") for name in cells)])
        panel.axhline(floor, color="grey", lw=0.8)
        panel.set(title=f"Simulation {simulation.number}", xlabel="sample", ylabel="mean squared error")
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(figures / "bp-lms.png", dpi=90)
    plt.close(figure)
    print("\nSamples to converge and, in brackets, the error of the last 200 samples over the Wiener error.")
    table(["Simulation", "Network", *cells], rows)
