"""What goes into one wheel: an installed distribution, or a tree of source."""

from __future__ import annotations

import base64
import email
import hashlib
import os
import re
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path, PurePath
from typing import NamedTuple

from packaging import tags
from packaging.utils import canonicalize_name

from ... import files
from ...errors import KilnError, Problem
from .owners import listed_files

RECORD_NAME = "torchkiln.json"

Originals = Mapping[Path, Path | None]
"""The saved original of each file that `apply` has written, or `None` if it added the file."""

# What an installer writes beside the wheel's own files.
_INSTALLERS_OWN = ("INSTALLER", "REQUESTED", "RECORD", "direct_url.json", "uv_cache.json", "uv_build.json")
_REINSTALL = "Install it again, and build again."


class Member(NamedTuple):
    """A file of a wheel: where to read it, or its bytes."""

    content: Path | bytes
    is_executable: bool = False

    def read(self) -> bytes:
        """Give its bytes."""
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()


@dataclass
class WheelContents:
    """One wheel, before it has its local version."""

    name: str
    version: str
    members: dict[str, Member] = field(default_factory=dict)
    """By their paths in the import root."""
    info: dict[str, Member] = field(default_factory=dict)
    """By their paths in `.dist-info`."""
    data: dict[str, Member] = field(default_factory=dict)
    """By their paths in `.data`."""
    requires: set[str] = field(default_factory=set)
    """The names of the distributions that its baked code needs."""
    undeclared: set[str] = field(default_factory=set)
    """The other libraries that its files import, of which some may be optional."""

    def require(self, name: str) -> None:
        """Add a requirement, unless it is this wheel."""
        if name != self.name:
            self.requires.add(name)

    def left_to_the_user(self) -> list[str]:
        """Name the libraries that it imports, and that neither it nor its own metadata requires."""
        declared = email.message_from_bytes(self.info["METADATA"].read()).get_all("Requires-Dist", [])
        names = (re.split(r"[^\w.-]", text)[0] for text in (*declared, *self.requires))
        known = set(map(canonicalize_name, names))
        return sorted(name for name in self.undeclared if canonicalize_name(name) not in known)


def of_distribution(distribution: metadata.Distribution, originals: Originals) -> WheelContents:
    """Gather a distribution's files as they were installed. One that has changed since is refused."""
    contents = WheelContents(distribution.name, distribution.version)
    if distribution.read_text("RECORD") is None or distribution.read_text("WHEEL") is None:
        fix = "Install it from a wheel."
        raise KilnError(Problem(f"{distribution.name} was installed without a list of its files", fix=fix))
    if distribution.read_text(RECORD_NAME) is not None:
        # The new wheel would hold patches that it does not record.
        message = f"{distribution.name} {distribution.version} has been baked already"
        raise KilnError(Problem(message, fix="Install its original, and build again."))
    scripts = {point.name for point in distribution.entry_points if point.group.endswith("_scripts")}
    problems = []
    for file in distribution.files or ():
        is_info = file.parts[0].endswith(".dist-info")
        is_script = file.parts[0] == ".." and file.parent.name == "bin"
        if _is_made(file) or (is_script and file.name in scripts):
            continue
        installed = Path(os.path.normpath(str(file.locate())))
        path = originals.get(installed) or installed
        if not path.is_file() or (file.hash and not is_script and not _has_hash(path, file.hash)):
            problems.append(
                Problem(f"has changed since {distribution.name} was installed", str(file), fix=_REINSTALL)
            )
            continue
        member = Member(path, os.access(installed, os.X_OK))
        if is_info:
            contents.info["/".join(file.parts[1:])] = member
        elif is_script:
            # The installer has put its own Python there.
            contents.data[f"scripts/{file.name}"] = Member(
                re.sub(rb"\A#!\S*python\S*", b"#!python", member.read()), True
            )
        elif file.parts[0] == "..":
            contents.data["/".join(["data", *(part for part in file.parts if part != "..")])] = member
        else:
            contents.members[file.as_posix()] = member
    listed = (name for name in listed_files(distribution) if not name.startswith(".."))
    gone = [
        name
        for name in listed
        if not _is_made(Path(name)) and not Path(str(distribution.locate_file(name))).exists()
    ]
    problems += [
        Problem(f"has changed since {distribution.name} was installed", name, fix=_REINSTALL) for name in gone
    ]
    if problems:
        raise KilnError(*dict.fromkeys(problems))
    return contents


def _is_made(file: PurePath) -> bool:
    """Say whether an installer has written a file, which was then in no wheel."""
    is_info = file.parts[0].endswith(".dist-info")
    return "__pycache__" in file.parts or (is_info and file.name in _INSTALLERS_OWN)


def _has_hash(path: Path, expected: metadata.FileHash) -> bool:
    digest = hashlib.new(expected.mode, path.read_bytes())
    return expected.value in (
        base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode(),
        digest.hexdigest(),
    )


def tree_files(root: Path, top: str, originals: Originals) -> Iterator[tuple[str, Member]]:
    """Yield the files of a top-level package or module, as they were before any `apply`."""
    paths = files.find_files(root / top, "**/*")
    if root / top / "__init__.py" not in paths:
        # Python takes a module before a plain folder of the same name.
        paths = [path for path in root.glob(f"{top}.*") if path.suffix in (".py", ".so")] or paths
    paths += root.glob(f"{top}.pyi")
    for path in sorted(paths):
        name = path.relative_to(root).as_posix()
        content = originals.get(path, path)
        # An editor's lock file, for one, is a link to nothing.
        if content is not None and content.is_file():
            yield name, Member(content, os.access(path, os.X_OK))


def of_tree(top: str, owner: metadata.Distribution | None) -> WheelContents:
    """Begin the wheel of a tree. One that is installed in editable mode keeps its `owner`'s metadata."""
    if owner is None:
        name = top.strip("_") + ("-runtime" if top.startswith("_") else "")
        text = f"Metadata-Version: 2.1\nName: {name}\nVersion: 0\n"
        return WheelContents(name, "0", info={"METADATA": Member(text.encode())})
    contents = WheelContents(owner.name, owner.version)
    for file in owner.files or ():
        if file.parts[0].endswith(".dist-info") and file.name not in (*_INSTALLERS_OWN, "WHEEL"):
            contents.info["/".join(file.parts[1:])] = Member(Path(str(file.locate())))
    return contents


def wheel_file_of(contents: WheelContents) -> bytes:
    """Give the `WHEEL` file: the distribution's own, or else one with the tag that a tree's files need."""
    if "WHEEL" in contents.info:
        return contents.info["WHEEL"].read()
    is_pure = not any(re.search(r"\.so(\.\d+)*$", name) for name in contents.members)
    tag = "py3-none-any"
    if not is_pure:
        # Nothing says that such a library runs on other machines than this kind.
        here = next(tags.sys_tags())
        tag = f"{here.interpreter}-{here.abi}-{re.sub('[-.]', '_', sysconfig.get_platform())}"
    lines = [
        "Wheel-Version: 1.0",
        "Generator: torchkiln",
        f"Root-Is-Purelib: {str(is_pure).lower()}",
        f"Tag: {tag}",
    ]
    return "".join(f"{line}\n" for line in lines).encode()
