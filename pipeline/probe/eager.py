"""Turn `torch.compile` off for the rest of a process, since compiled code hides its operators."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

import torch

_HIGHER_ORDER = os.path.join(os.path.dirname(torch.__file__), "_higher_order_ops")


def run_uncompiled() -> None:
    """Run all compiled code eagerly, but for `torch.cond` and its kind, which need Dynamo to train."""
    torch.compiler.set_stance("force_eager")
    original = torch.compile

    @functools.wraps(original)
    def compile(*args: Any, **kwargs: Any) -> Any:
        compiled = original(*args, **kwargs)
        if not sys._getframe(1).f_code.co_filename.startswith(_HIGHER_ORDER):
            return compiled

        def call(*args: object, **kwargs: object) -> object:
            with torch.compiler.set_stance("default"):
                return compiled(*args, **kwargs)

        return call

    torch.compile = compile
