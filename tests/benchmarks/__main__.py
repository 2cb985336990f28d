"""Run the benchmarks: `python -m tests.benchmarks [NAME...]`, where NAME is the end of a `bench_*` module."""

import importlib
import sys
import tempfile
from pathlib import Path


def verdict(figure):
    if figure.at_most is not None:
        return f"at most {figure.at_most:g}: {'met' if figure.value <= figure.at_most else 'MISSED'}"
    if figure.at_least is not None:
        return f"at least {figure.at_least:g}: {'met' if figure.value >= figure.at_least else 'MISSED'}"
    return ""


def main(names):
    every = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    for name in names or every:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            for figure in importlib.import_module(f"{__package__}.bench_{name}").figures(Path(scratch)):
                value = f"{figure.value:.2f} {figure.unit}"
                print(f"  {figure.name:<58} {value:>12}  {verdict(figure):<22} {figure.detail}", flush=True)


main(sys.argv[1:])
