"""Write wheels, under a local version that says what is in them. The same contents give the same bytes."""

from __future__ import annotations

import email
import hashlib
import json
import os
import re
import stat
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from unittest import mock
from zipfile import ZIP_DEFLATED, ZipInfo

from packaging.utils import canonicalize_name
from packaging.version import Version
from wheel.wheelfile import WheelFile  # type: ignore[import-untyped]

from .contents import RECORD_NAME, Member, WheelContents, wheel_file_of

_FIRST_ZIP_SECOND = 315532800


def write_wheels(wheels: Sequence[WheelContents], record: Mapping[str, object], folder: Path) -> list[Path]:
    """Write them all, each with `record` in its `.dist-info`, and give their paths."""
    versions = _local_versions(wheels)
    folder.mkdir(parents=True, exist_ok=True)
    # A failure leaves no half of a set.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        written = [_write(wheel, versions, record, Path(scratch)) for wheel in wheels]
        return [path.replace(folder / path.name) for path in written]


def other_bakes(written: Sequence[Path]) -> list[Path]:
    """List the wheels beside these that have the same names, from other runs. A label has no order."""
    patterns = {(path.parent, f"{path.name.partition('-')[0]}-*kiln.*.whl") for path in written}
    return sorted({path for folder, pattern in patterns for path in folder.glob(pattern)} - set(written))


def _local_versions(wheels: Sequence[WheelContents]) -> dict[str, Version]:
    """All share one label, which changes with any file of any of them."""
    digest = hashlib.sha256()
    for wheel in wheels:
        digest.update(f"{wheel.name} {wheel.version}\n".encode())
        for name, member in sorted(wheel.members.items()):
            digest.update(os.fsencode(name) + hashlib.sha256(member.read()).digest())
    versions = {}
    for wheel in wheels:
        installed = Version(wheel.version)
        local = [installed.local, "kiln", digest.hexdigest()[:6]]
        versions[wheel.name] = Version(f"{installed.public}+{'.'.join(filter(None, local))}")
    return versions


def _write(
    wheel: WheelContents, versions: Mapping[str, Version], record: Mapping[str, object], folder: Path
) -> Path:
    stem = f"{canonicalize_name(wheel.name).replace('-', '_')}-{versions[wheel.name]}"
    wheel_file = wheel_file_of(wheel)
    info = wheel.info | {
        "WHEEL": Member(wheel_file),
        "METADATA": Member(_metadata(wheel, versions)),
        RECORD_NAME: Member(f"{json.dumps(record, indent=2)}\n".encode()),
    }
    path = folder / f"{stem}-{'-'.join(_name_parts(wheel_file))}.whl"
    groups = {"": wheel.members, f"{stem}.data/": wheel.data, f"{stem}.dist-info/": info}
    # The library dates its own RECORD by this variable.
    with (
        mock.patch.dict(os.environ, SOURCE_DATE_EPOCH=str(_FIRST_ZIP_SECOND)),
        WheelFile(path, "w") as archive,
    ):
        for prefix, members in groups.items():
            for name, member in sorted(members.items()):
                entry = ZipInfo(prefix + name)
                entry.external_attr = (stat.S_IFREG | (0o755 if member.is_executable else 0o644)) << 16
                archive.writestr(entry, member.read(), ZIP_DEFLATED)
    return path


def _name_parts(wheel_file: bytes) -> Iterator[str]:
    """Give the build number, if there is one, and the three sets of tags."""
    fields = email.message_from_bytes(wheel_file)
    yield from fields.get_all("Build", [])
    for values in zip(*(tag.split("-") for tag in fields.get_all("Tag", [])), strict=True):
        yield ".".join(sorted(set(values)))


def _metadata(wheel: WheelContents, versions: Mapping[str, Version]) -> bytes:
    """Change one header and add some. All the other bytes stay, the description's too."""
    lines = [f"Version: {versions[wheel.name]}"]
    for name in sorted(wheel.requires):
        lines.append(
            f"Requires-Dist: {name}=={versions[name]}" if name in versions else f"Requires-Dist: {name}"
        )
    return re.sub(
        rb"(?m)^Version:[^\r\n]*", "\n".join(lines).encode(), wheel.info["METADATA"].read(), count=1
    )
