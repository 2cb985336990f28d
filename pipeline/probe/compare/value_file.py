"""Keep values on disk as they come, so that memory holds one at a time and equal ones are stored once.

A recording is a folder. For each process it has the tensors' bytes and an index with their digests, so two
recordings with equal indexes are equal.
"""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import hashlib
import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from ..failures import JobFailed
from ..leaves import Leaf, Opaque

SAMPLE_SIZE = 4096
UNCHANGED = "left as it was"
_LONGEST_TEXT = 200


@dataclass(kw_only=True)
class SavedValue:
    """An entry of the index."""

    group: str
    name: str
    label: str
    """The pass or call that it is from, such as `training, step 2`."""
    form: str
    """All that must be exactly equal: a tensor's dtype and shape, or the text of a plain value."""
    after_update: bool = False
    is_tensor: bool = False
    is_opaque: bool = False
    digest: str = ""
    """Of all its numbers. Empty if it has none, and then the fields below mean nothing."""
    dtype: str = ""
    offset: int = 0
    count: int = 0
    """How many numbers are stored."""
    is_sample: bool = False
    largest: float = 0.0
    """The largest finite magnitude."""
    has_nan: bool = False
    is_zero: bool = False
    """Whether it is all zero, or empty."""

    @property
    def key(self) -> tuple[str, str, str]:
        """What finds the same value in another recording."""
        return self.group, self.name, self.label

    @property
    def title(self) -> str:
        """Its name in messages."""
        return f"{self.name} ({self.label})"


class ValueWriter:
    """Writes one process's part of a recording. Without `has_values`, only dtypes and shapes are kept."""

    def __init__(self, folder: str, rank: int | None = None, *, has_values: bool = True) -> None:
        self.values: dict[tuple[str, str, str], SavedValue] = {}
        self.has_values = has_values
        self.updates = 0
        """How many steps an optimizer has taken so far."""
        self._index, self._data = _files(folder, rank)
        self._rank = rank
        self._offsets: dict[str, int] = {}
        self._size = 0
        self._data.write_bytes(b"")

    def add(self, group: str, name: str, label: str, leaf: Leaf, *, sample: bool = False) -> None:
        """Save a value as it is now. With `sample`, a large tensor leaves its digest and a few numbers."""
        value = self._enter(group, name, label, _form(leaf))
        value.is_tensor = isinstance(leaf, torch.Tensor)
        value.is_opaque = isinstance(leaf, Opaque)
        try:
            numbers = self._numbers(leaf)
        except Exception:  # noqa: BLE001 - a subclass may refuse in any way, and is then named
            value.form, value.is_opaque = f"a {type(leaf).__name__}", True
            return
        if numbers is not None:
            self._store(value, numbers, sample)

    def add_unchanged(self, group: str, name: str, label: str) -> None:
        """Note that something exists, and that the step has not changed it."""
        self._enter(group, name, label, UNCHANGED)

    def fingerprint(self, leaf: Leaf) -> str:
        """Give a text that changes whenever the value does."""
        numbers = None
        with contextlib.suppress(Exception):
            numbers = self._numbers(leaf)
        if numbers is None:
            return _form(leaf)
        return _form(leaf) + _digest(numbers)

    def finish(self) -> None:
        """Write the index."""
        with _saving():
            self._index.write_text(json.dumps([vars(value) for value in self.values.values()]), "utf-8")

    def _enter(self, group: str, name: str, label: str, form: str) -> SavedValue:
        value = SavedValue(group=group, name=name, label=label_on_rank(label, self._rank), form=form)
        value.after_update = self.updates > 0
        # Two keys of a mapping may read the same.
        while value.key in self.values:
            value = dataclasses.replace(value, name=f"{value.name}'")
        self.values[value.key] = value
        return value

    def _numbers(self, leaf: Leaf) -> torch.Tensor | None:
        if isinstance(leaf, float):
            return torch.tensor([leaf], dtype=torch.float64, device="cpu")
        if isinstance(leaf, complex):
            return torch.tensor([leaf], dtype=torch.complex128, device="cpu")
        if isinstance(leaf, torch.Tensor) and self.has_values and not leaf.is_meta and not is_lazy(leaf):
            return _flat(leaf)
        return None

    def _store(self, value: SavedValue, numbers: torch.Tensor, sample: bool) -> None:
        value.digest = stored_digest = _digest(numbers)
        value.dtype = str(numbers.dtype).removeprefix("torch.")
        _measure(value, numbers)
        if sample and len(numbers) > SAMPLE_SIZE:
            places = torch.randint(len(numbers), [SAMPLE_SIZE], generator=torch.Generator(), device="cpu")
            numbers = numbers[places]
            stored_digest = _digest(numbers)
            value.is_sample = True
        if stored_digest not in self._offsets:
            self._offsets[stored_digest] = self._size
            with _saving(), self._data.open("ab") as stream:
                self._size += stream.write(_memory(numbers))
        value.offset = self._offsets[stored_digest]
        value.count = len(numbers)


class ValueReader:
    """Reads one process's part of a recording. A part that is absent has no values."""

    def __init__(self, folder: str, rank: int | None = None) -> None:
        index, self._data = _files(folder, rank)
        self._rank = rank
        entries = []
        if index.exists():
            entries = [SavedValue(**entry) for entry in json.loads(index.read_text("utf-8"))]
        self.values = {value.key: value for value in entries}

    def find(self, group: str, name: str, label: str) -> SavedValue | None:
        """Look up a value by what `ValueWriter.add` was given."""
        return self.values.get((group, name, label_on_rank(label, self._rank)))

    def numbers(self, value: SavedValue) -> torch.Tensor:
        """Load the stored numbers of a value, in one dimension."""
        numbers = torch.empty(value.count, dtype=getattr(torch, value.dtype), device="cpu")
        with self._data.open("rb") as stream:
            stream.seek(value.offset)
            stream.readinto(_memory(numbers))
        return numbers


def ranks_in(folder: str) -> set[int | None]:
    """Find the processes that have a part in a recording. `None` is one without a rank."""
    names = [name.removesuffix(".json") for name in os.listdir(folder) if name.endswith(".json")]
    return {int(name) if name.isdigit() else None for name in names}


def label_on_rank(label: str, rank: int | None) -> str:
    """Add the rank, if there is one, to the name of a pass."""
    if rank is None:
        return label
    return f"{label}, rank {rank}"


def widened(numbers: torch.Tensor) -> torch.Tensor:
    """Convert to a dtype in which the CPU has every operator, and differences do not wrap around."""
    if numbers.dtype in (torch.float32, torch.complex64):
        return numbers
    if numbers.is_complex():
        return numbers.to(torch.complex128)
    if numbers.is_floating_point() and numbers.element_size() < 4:
        return numbers.to(torch.float32)
    return numbers.to(torch.float64)


def _files(folder: str, rank: int | None) -> tuple[Path, Path]:
    stem = "values" if rank is None else str(rank)
    return Path(folder, f"{stem}.json"), Path(folder, f"{stem}.bin")


@contextlib.contextmanager
def _saving() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise JobFailed(f"the values to compare cannot be saved: {error.strerror}") from None


def _form(leaf: Leaf) -> str:
    if isinstance(leaf, Opaque):
        return f"a {leaf.kind}"
    if isinstance(leaf, float | complex):
        return f"a {type(leaf).__name__}"
    if not isinstance(leaf, torch.Tensor):
        text = repr(leaf)
        if len(text) > _LONGEST_TEXT:
            return f"{text[:40]}... (SHA-256 {hashlib.sha256(text.encode()).hexdigest()[:16]})"
        return text
    if is_lazy(leaf):
        return "uninitialised"
    if leaf.is_nested:
        return f"{leaf.dtype} of shapes {[list(part.shape) for part in leaf.detach().unbind()]}"
    return f"{leaf.dtype} of shape {list(leaf.shape)}"


def _flat(tensor: Any) -> torch.Tensor:
    """Give a tensor's numbers as plain, contiguous memory of the CPU. It may be the tensor's own."""
    tensor = tensor.detach()
    if hasattr(tensor, "to_local"):
        # Of a distributed tensor, each rank answers for its own shard.
        tensor = tensor.to_local()
    if tensor.is_nested:
        tensor = torch.cat([part.reshape(-1) for part in tensor.unbind()])
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if type(tensor) is not torch.Tensor:
        # A subclass may only wrap its numbers, and have no memory of its own.
        tensor = torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device).copy_(tensor)
    flat: torch.Tensor = tensor.cpu().resolve_conj().resolve_neg().contiguous().view(-1)
    if flat.numel() and not flat.data_ptr():
        raise ValueError("the tensor has no memory")
    return flat


def _memory(numbers: torch.Tensor) -> memoryview:
    """View a flat tensor's bytes, for as long as the tensor lives. numpy need not be installed."""
    return memoryview((ctypes.c_char * numbers.nbytes).from_address(numbers.data_ptr()))


def _digest(numbers: torch.Tensor) -> str:
    return hashlib.sha256(_memory(numbers)).hexdigest()[:32]


def _measure(value: SavedValue, numbers: torch.Tensor) -> None:
    if not len(numbers):
        value.is_zero = True
        return
    magnitudes = widened(numbers).abs()
    value.largest = float(magnitudes.max())
    value.is_zero = value.largest == 0
    value.has_nan = math.isnan(value.largest)
    if not math.isfinite(value.largest):
        value.largest = float(magnitudes.nan_to_num(nan=0.0, posinf=0.0).max())
