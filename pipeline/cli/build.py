"""`torchkiln [OVERRIDE...]` and `torchkiln -m ...`: the command without a verb."""

from __future__ import annotations

import argparse
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from .. import __version__
from ..errors import InputError
from .console import Console

if TYPE_CHECKING:
    from ..runner.config.composer import Composer

_EXAMPLES = """examples:
  torchkiln                                         build the default variant
  torchkiln variant=llama_fused variant.flags.fused=false
  torchkiln variant=mine stages=merge_patches       run one stage
  torchkiln -m variant=gpt2,bert                    sweep
  eval "$(torchkiln -sc install=bash)"              tab completion; also zsh and fish"""


def parser(verbs: Mapping[str, str]) -> argparse.ArgumentParser:
    """Make the parser, whose help also lists the commands."""
    commands = "".join(f"  {verb:<11}{purpose}\n" for verb, purpose in verbs.items())
    result = argparse.ArgumentParser(
        prog="torchkiln",
        usage="torchkiln [OPTION...] [KEY=VALUE...]\n       torchkiln COMMAND ...",
        description="Build a variant of a PyTorch model, and check each result against the running model.",
        epilog=f"commands, each with its own --help:\n{commands}\n{_EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = result.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="choose a variant, or override a key")
    add("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    add("-n", "--dry-run", action="store_true", help="say which stages would run, and why")
    add("-c", "--cfg", choices=["job", "hydra", "all"], help="print the configuration and stop")
    add("--resolve", action="store_true", help="with --cfg: resolve interpolations")
    add("-p", "--package", metavar="KEY", help="with --cfg: print this part alone")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    add(
        "-i",
        "--info",
        nargs="?",
        const="all",
        choices=topics,
        metavar="TOPIC",
        help="print how Hydra composes it",
    )
    add("-cn", "--config-name", default="config", metavar="NAME", help="start from conf/NAME.yaml")
    add("-cd", "--config-dir", type=Path, metavar="DIR", help="search this folder before conf/")
    add(
        "-sc",
        "--shell-completion",
        action="store_true",
        help="with install=SHELL: print the completion script",
    )
    add("--version", action="version", version=f"torchkiln {__version__}")
    return result


def run(arguments: argparse.Namespace, console: Console, verbs: Collection[str]) -> int:
    """Build or sweep, or print the configuration."""
    from ..runner.config.composer import Composer
    from ..runner.config.hydra_errors import composition_errors, hydra_errors

    if arguments.config_dir is not None and not arguments.config_dir.is_dir():
        raise InputError(f"--config-dir: there is no folder {arguments.config_dir}")
    extra_folder = arguments.config_dir.absolute() if arguments.config_dir else None
    composer = Composer(Path.cwd(), arguments.config_name, extra_folder)
    if arguments.shell_completion:
        return _complete(composer, arguments.overrides, verbs)
    listed = list(arguments.overrides)
    if arguments.dry_run:
        listed.append("dry_run=true")
    sweep = arguments.multirun or "hydra.mode=MULTIRUN" in listed
    overrides = composer.normalise(listed, sweep=sweep)
    if not (arguments.cfg or arguments.info):
        with hydra_errors():
            return _build(composer, overrides, sweep, console)
    with composition_errors():
        if arguments.cfg:
            composer.app.show_config(overrides, arguments.cfg, arguments.package, arguments.resolve)
        else:
            composer.app.show_info(arguments.info, overrides)
    return 0


def _build(composer: Composer, overrides: list[str], sweep: bool, console: Console) -> int:
    from ..runner.task import run_one
    from .progress import ConsoleListener, show_sweep

    config = composer.compose(overrides, sweep=sweep)
    used, unused = ("run", "sweep") if config.hydra.mode.name == "RUN" else ("sweep", "run")
    given = {text.partition("=")[0] for text in overrides}
    if f"hydra.{unused}.dir" in given and f"hydra.{used}.dir" not in given:
        console.warn(f"hydra.{unused}.dir has no effect: the folder of a {used} is hydra.{used}.dir")
    if used == "run":
        return run_one(composer, config, Path.cwd(), ConsoleListener(console))
    from ..runner.sweep import run_sweep

    finished = run_sweep(composer, config, Path.cwd(), ConsoleListener(console, sweep=True))
    if finished is None:
        return 0
    show_sweep(finished.record, finished.folder, console)
    return 0 if finished.record.status == "ok" else 1


def _complete(composer: Composer, request: list[str], verbs: Collection[str]) -> int:
    """Hydra completes keys and variants. It knows nothing of the commands."""
    actions = [
        f"{action}={shell}"
        for action in ("install", "uninstall", "query")
        for shell in ("bash", "zsh", "fish")
    ]
    if len(request) != 1 or request[0] not in actions:
        raise InputError("--shell-completion takes install=SHELL or uninstall=SHELL, with bash, zsh or fish")
    if request[0].startswith("query="):
        words = os.environ.setdefault("COMP_LINE", "torchkiln ").split(" ")[1:] or [""]
        if len(words) > 1 and words[0] in verbs:
            return 0
        if len(words) == 1:
            print("\n".join(verb for verb in verbs if verb.startswith(words[0])))
        if any(word.startswith("-") and word not in ("-m", "--multirun") for word in words):
            os.environ["COMP_LINE"] = " ".join(
                ["torchkiln", *(word for word in words if not word.startswith("-"))]
            )
    composer.app.complete_shell(request)
    return 0
