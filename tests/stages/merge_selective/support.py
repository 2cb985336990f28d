"""Run the stage on files, and read what it wrote."""

from torchgen.selective_build.selector import SelectiveBuilder


def selector(run, folder="merge_selective"):
    """The output as torchgen reads it."""
    return SelectiveBuilder.from_yaml_path(run.folder / folder / "selected_operators.yaml")


def output(run, name):
    return (run.folder / "merge_selective" / name).read_text(encoding="utf-8")


def outputs(run):
    return {path.name: path.read_bytes() for path in (run.folder / "merge_selective").iterdir()}


def said(run):
    """What was printed, on one line."""
    return " ".join(run.text.split())
