"""The comments that mark every change made by baking, and by which a baked file is known.

Every run imports this module, so it stays light. Trees that earlier releases baked hold these texts:
add marks, but never reword one.
"""

import codecs
import re

from .kinds import KINDS

PREFIX = "# torchkiln: "
CREATED = "created"
"""The verb in the mark of a patch whose target did not exist. Otherwise the patch's kind gives it."""

KEEP = PREFIX + "keep the original, for saved names, base classes and `super`."
SAVED = PREFIX + "a patch's module keeps the original."
FOLLOWS = PREFIX + "from here on, the imported name means its patch."
TABLE = PREFIX + "the table of the entry that is patched below."
HOOK = PREFIX + "bind the patches that have waited for this module."
FIRST = PREFIX + "import the patched module before its patches, which import it too."
MODULE = PREFIX + "inlined patches keep their own module, for its globals and what importing it does."
SIGNATURE = PREFIX + "for the signature of an inlined patch below."
DROPPED = PREFIX + "the original value is replaced below, and computing it would call a patch."
SUPPORT = PREFIX + "run-time support for the patches below."
SUPER = PREFIX + "`super` needs the real class, and this one follows a flag."
REAL_CLASS = PREFIX + "below, a use that takes only a real class is given the one that its proxy means."
DECORATOR = (
    PREFIX + "below, a decorator gets the original if that is an object which no function can stand for."
)
RETIRED = PREFIX + "retired, since the build has decided it:"

_FIXED_MARKS = (
    KEEP,
    SAVED,
    FOLLOWS,
    TABLE,
    HOOK,
    FIRST,
    MODULE,
    SIGNATURE,
    DROPPED,
    SUPPORT,
    SUPER,
    REAL_CLASS,
    DECORATOR,
    RETIRED,
)
_VERBS = (CREATED, *(kind.verb for kind in KINDS.values()))
_PATCH_MARK = rf"{PREFIX}\S+(\[.*\])? is ({'|'.join(_VERBS)}) by "


def is_baked(data: bytes) -> bool:
    """Return whether a source file has a mark. A user's own comment that starts like one is no mark."""
    return first_mark_line(data) is not None


def first_mark_line(data: bytes) -> int | None:
    """Return the number of the first line of a source file that is a mark, or `None` if it has none."""
    if PREFIX.encode() not in data:
        return None
    fixed_marks = tuple(mark.encode() for mark in _FIXED_MARKS)
    for number, line in enumerate(data.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        comment = line.lstrip()
        if comment.startswith(fixed_marks) or re.match(_PATCH_MARK.encode(), comment):
            return number
    return None
