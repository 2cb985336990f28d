"""The advice for a package that is absent, in the same words from the probe and from the command."""

from collections.abc import Sequence

from ..installation import EXTRAS


def stub_advice(absent: Sequence[str], listed: Sequence[str]) -> str:
    """Say how to go on without some packages. `listed` is the variant's `stubs` as they are now."""
    line = f"stubs: [{', '.join(dict.fromkeys([*listed, *absent]))}]"
    names = [f"{name} (torchkiln's `{EXTRAS[name]}` extra)" if name in EXTRAS else name for name in absent]
    return f"Install {', '.join(names)}, or let the code import without it: put `{line}` in the variant."
