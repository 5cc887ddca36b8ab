"""Runs the named benchmarks, or all of them. Each is a module `bench_NAME` with a function `run(data)`."""

import argparse
from importlib import import_module
from pathlib import Path

names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("only", nargs="*", metavar="NAME", help=", ".join(names))
parser.add_argument("--data", type=Path, help="a folder of public recordings; without one, signals are generated")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(names):
        parser.error(f"no benchmark called {', '.join(unknown)}; choose from {', '.join(names)}")
    for name in arguments.only or names:
        print(f"\n## {name}", flush=True)
        import_module(f"benchmarks.bench_{name}").run(arguments.data)
