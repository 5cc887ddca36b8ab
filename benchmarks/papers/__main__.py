"""Runs the named papers' experiments, or all of them. Each is a module with a function `run(data, figures)`."""

import argparse
import time
from importlib import import_module
from pathlib import Path

import matplotlib

PAPERS = ("hos_rbf", "fir_mlp", "pcnn", "bp_lms", "emisep")

parser = argparse.ArgumentParser(prog="python -m benchmarks.papers")
parser.add_argument("only", nargs="*", metavar="PAPER", help=", ".join(PAPERS))
parser.add_argument("--data", type=Path, help="a folder of public recordings; without one, signals are generated")
parser.add_argument("--figures", type=Path, default=Path("build/papers"), help="where the figures go")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(PAPERS):
        parser.error(f"no paper called {', '.join(unknown)}; choose from {', '.join(PAPERS)}")
    matplotlib.use("Agg")
    arguments.figures.mkdir(parents=True, exist_ok=True)
    for name in arguments.only or PAPERS:
        print(f"\n## {name}", flush=True)
        start = time.perf_counter()
        import_module(f"benchmarks.papers.{name}").run(arguments.data, arguments.figures)
        print(f"\n{name} took {time.perf_counter() - start:.0f} s; its figures are in {arguments.figures}")
