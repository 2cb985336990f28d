"""Compile source without trusting a stale `.pyc`.

Python keeps using a `.pyc` after an edit that preserves the source's size and modification time.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import marshal
import os
import sys
from types import CodeType


def pyc_is_sound(path: str) -> bool:
    """Say whether a file's `.pyc` is absent or younger than it. No tool can set a change time back."""
    try:
        return os.stat(importlib.util.cache_from_source(path)).st_ctime_ns >= os.stat(path).st_ctime_ns
    except OSError:
        return True


def compile_source(source: bytes, path: str, store: str | None) -> CodeType:
    """Compile, through a folder of bytecode that is keyed by the text itself."""
    if store is None:
        return compile(source, path, "exec", dont_inherit=True)
    identity = repr((importlib.util.MAGIC_NUMBER, sys.flags.optimize, path)).encode()
    entry = os.path.join(store, hashlib.sha256(identity + source).hexdigest())
    code = _load(entry)
    if code is None:
        code = compile(source, path, "exec", dont_inherit=True)
        _save(entry, marshal.dumps(code))
    return code


def _load(entry: str) -> CodeType | None:
    with contextlib.suppress(OSError), open(entry, "rb") as stream:
        checksum, data = stream.read(32), stream.read()
        if hashlib.sha256(data).digest() == checksum:
            code: CodeType = marshal.loads(data)
            return code
    return None


def _save(entry: str, data: bytes) -> None:
    # A torn or failed write only costs a compile: the checksum rejects it.
    with contextlib.suppress(OSError):
        os.makedirs(os.path.dirname(entry), exist_ok=True)
        with open(entry, "wb") as stream:
            stream.write(hashlib.sha256(data).digest() + data)
