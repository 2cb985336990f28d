"""The advice for a package that is absent, in the same words from the probe and from the command."""

from collections.abc import Sequence


def stub_advice(absent: Sequence[str], listed: Sequence[str]) -> str:
    """Say how to go on without some packages. `listed` is the variant's `stubs` as they are now."""
    line = f"stubs: [{', '.join(dict.fromkeys([*listed, *absent]))}]"
    return f"Install {', '.join(absent)}, or let the code import without it: put `{line}` in the variant."
