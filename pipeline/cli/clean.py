"""`torchkiln clean`."""

import argparse
from pathlib import Path

from ..errors import InputError
from ..files import Project, show
from ..runner import cleanup
from ..runner.standalone import load_config
from ..wording import byte_size, count, listing
from .console import Console

_KEEP = 10
_CACHE_DAYS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.epilog = (
        "A run in progress or in use, a run in a folder that you named, and your own files are never removed."
    )
    add = parser.add_argument
    add("--keep", type=int, metavar="N", help=f"keep the newest N runs; default: {_KEEP}")
    add(
        "--older-than",
        type=float,
        metavar="DAYS",
        help=f"keep runs and cache entries used since; default for the cache: {_CACHE_DAYS}",
    )
    add("--all", action="store_true", help="remove every run and the whole cache")
    add("-n", "--dry-run", action="store_true", help="only say what would go")
    add("overrides", nargs="*", metavar="KEY=VALUE", help="such as cache_dir=DIR")


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Remove old runs and cache entries."""
    keep, days = arguments.keep, arguments.older_than
    if arguments.all and (keep, days) != (None, None):
        raise InputError("--all cannot be combined with --keep or --older-than")
    if not ((keep or 0) >= 0 and (days or 0) >= 0):
        raise InputError("--keep and --older-than cannot be negative")
    if arguments.all:
        keep, days = 0, 0
    elif keep is None:
        keep = _KEEP if days is None else 0
    root = Path.cwd()
    cache = Project(root).resolve(load_config(["variant=none", *arguments.overrides]).cache_dir)
    keep_latest = not arguments.all and arguments.keep != 0
    garbage = cleanup.Garbage(
        [], cleanup.unused_cache_files(cache, days=_CACHE_DAYS if days is None else days)
    )
    for folder in cleanup.old_runs(root, keep=keep, days=days or 0, keep_latest=keep_latest):
        if cleanup.is_in_use(folder):
            console.say(f"kept {show(folder)}, which `torchkiln exec` is using")
        else:
            garbage.runs.append(folder)
    verb, size, obstacles = "would remove", garbage.size(), {}
    if not arguments.dry_run:
        verb = "removed"
        obstacles = cleanup.remove(garbage, root)
    gone = [folder for folder in garbage.runs if folder not in obstacles]
    for folder in gone:
        console.say(f"{verb} {show(folder)}{'' if arguments.dry_run else _left_in(folder)}")
    for obstacle in obstacles.values():
        console.error(obstacle)
    cache_files = count(len(garbage.cache_files), "cache file")
    console.say(f"{verb} {count(len(gone), 'run')} and {cache_files}: {byte_size(size)}")
    return 1 if obstacles else 0


def _left_in(folder: Path) -> str:
    if not folder.exists():
        return ""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())
    return f", but for what it did not write or you have changed: {listing(names or ['folders'], 3)}"
