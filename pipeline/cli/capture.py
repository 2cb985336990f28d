"""Turn existing monkey patches into a manifest, by running them or by reading their source."""

from __future__ import annotations

import argparse
import json
import re
import shlex
import textwrap
from pathlib import Path

from .. import files
from ..errors import InputError, Problem
from ..formats.capture import Patcher
from ..formats.comparison import Tolerance
from ..patches.capture.calls import SPELLINGS
from ..patches.capture.findings import Findings
from ..patches.capture.observation import PatcherFindings, function_name, glue_name
from ..patches.capture.source import read_source
from ..patches.capture.walker import FLAG_NAMES
from ..patches.conditions.syntax import is_dotted_name
from ..patches.verification.bakeable_capture import BakedCapture, capture_and_bake
from ..patches.verification.capture_proof import prove
from ..patches.verification.recordings import ModelRecorder
from ..runner.standalone import load_config, stage_context
from ..stages import StageContext
from ..stages.merge_patches.schema import MergePatchesSettings
from ..stages.model import model_spec
from ..stages.patch_set import source_index
from ..wording import count, listing
from .console import Console

_OVERRIDE = re.compile(r"[+~]*[\w./@]+=")
_MOST_SHOWN = 30
_NO_SUBJECT = "name one patching function, or `--from-source` and the paths to read"
_EXAMPLES = """\
examples:
  torchkiln capture my_port.apply_patches variant=llama
  torchkiln capture "my_port.patch(some.module, fast=True)" --watch transformers --watch torch
  torchkiln capture my_port.adaptor --stub torch_npu --argv="--swiglu --num-experts 8"
  torchkiln capture --from-source my_port/ "variant.sources=[third_party/Megatron-LM]"
"""


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.usage = "%(prog)s (FUNCTION | --from-source PATH...) [OVERRIDE...] [options]"
    parser.epilog = _EXAMPLES
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument(
        "words",
        metavar="FUNCTION | PATH | OVERRIDE",
        nargs="*",
        help="the patching function, or a module that patches when imported (default: variant.patcher); "
        "overrides as for a build, which give the sources, the interpreter and the model for the proof",
    )
    parser.add_argument("-o", "--out", metavar="FILE", help="the manifest; default: patches/PACKAGE.yaml")
    parser.add_argument("--force", action="store_true", help="overwrite the files of an earlier capture")
    running = parser.add_argument_group("by running")
    running.add_argument(
        "--watch",
        metavar="PACKAGE",
        action="append",
        default=[],
        help="a package whose changes are captured; default: those in which functions or classes change",
    )
    running.add_argument(
        "--stub",
        metavar="PACKAGE",
        action="append",
        default=[],
        help="an absent package to stand in for, beside those in variant.stubs",
    )
    running.add_argument(
        "--argv",
        metavar="WORDS",
        help='the command line that the port finds in sys.argv, as in --argv="--swiglu --tp 2"; '
        "default: variant.patcher_argv",
    )
    source = parser.add_argument_group("from source")
    source.add_argument("--from-source", action="store_true", help="read files and folders; run nothing")
    source.add_argument(
        "--call",
        metavar="PATTERN",
        action="append",
        default=[],
        help=f"one more spelling of a registration call, beside {' and '.join(SPELLINGS)}",
    )
    source.add_argument(
        "--flags",
        metavar="PATTERN",
        action="append",
        default=[],
        help=f"one more name of the flags or of their getter, beside {', '.join(FLAG_NAMES)}",
    )


def run(arguments: argparse.Namespace, console: Console) -> int:
    """Write a manifest, and return the exit status: 1 if it is empty, or if its proof fails."""
    overrides = [word for word in arguments.words if _OVERRIDE.match(word)]
    subjects = [word for word in arguments.words if not _OVERRIDE.match(word)]
    arguments.watch = _names(arguments.watch)
    arguments.stub = _names(arguments.stub)
    _check_usage(arguments, subjects)
    overrides = _without_the_sample(overrides)
    if arguments.from_source:
        return _from_source(subjects, overrides, arguments, console)
    return _by_running(subjects, overrides, arguments, console)


def _names(values: list[str]) -> list[str]:
    return [name.strip() for names in values for name in names.split(",")]


def _without_the_sample(overrides: list[str]) -> list[str]:
    """Choose no variant where the default is the shipped sample, which has nothing to do with the port."""
    is_sample = any(spec.startswith(files.BUILTIN) for spec in load_config(overrides).variant.sources)
    if is_sample and not any(override.startswith("variant=") for override in overrides):
        return ["variant=none", *overrides]
    return overrides


def _check_usage(arguments: argparse.Namespace, subjects: list[str]) -> None:
    if (arguments.from_source and not subjects) or (len(subjects) > 1 and not arguments.from_source):
        raise InputError(_NO_SUBJECT)
    for flag in ("watch", "stub", "argv"):
        if getattr(arguments, flag) and arguments.from_source:
            raise InputError(f"`--{flag}` is for running a function, not for `--from-source`")
    if (arguments.call or arguments.flags) and not arguments.from_source:
        raise InputError("`--call` and `--flags` need `--from-source`")
    if subjects and not arguments.from_source and subjects[0].endswith(".py"):
        fix = "Name the function as package.module.function, or read the file with `--from-source`."
        raise InputError(Problem(f"'{subjects[0]}' is a file", fix=fix))
    for flag in ("watch", "stub"):
        for name in getattr(arguments, flag):
            if not is_dotted_name(name):
                raise InputError(f"--{flag}: {name!r} is not the name of a package")


def _from_source(
    names: list[str], overrides: list[str], arguments: argparse.Namespace, console: Console
) -> int:
    with stage_context(overrides, "merge_patches") as (_, context):
        variant = context.variant
        environment = context.import_roots()
    project = files.Project(Path.cwd(), variant.sources)
    paths = [project.resolve(name) for name in names]
    manifest = _manifest_path(arguments, paths[0].stem)
    glue = Path.cwd() / glue_name(manifest.stem)
    flag_names = [*FLAG_NAMES, *arguments.flags]
    if variant.flags_from:
        flag_names.append(variant.flags_from)
    console.busy("reading the sources")
    found = read_source(
        paths,
        [root for root in project.source_roots() if root in map(project.resolve, project.sources)],
        spellings=[*SPELLINGS, *arguments.call],
        flag_names=flag_names,
        patcher=function_name(variant.patcher) if variant.patcher else None,
        environment=environment,
        glue=glue.name,
    )
    if not (found.calls or found.patches or found.left_out):
        fix = "Give the spelling of yours with `--call`, as in `--call manager.add`."
        message = f"there is no registration call in {listing(names)}, and no assignment that patches"
        raise InputError(Problem(message, fix=fix))
    if found.glue_files:
        _new_file(glue, arguments)
        _new_file(glue.with_suffix(".py"), arguments)
    for path, text in found.glue_files.items():
        files.write_text(Path.cwd() / path, text)
    files.write_text(manifest, found.manifest(f"the source of {listing(path.name for path in paths)}"))
    _show(found, manifest, console)
    if found.glue_files:
        _show_glue(glue, console)
    if found.calls:
        console.say(f"Read {found.calls_read:,} of {count(found.calls, 'registration call')}.")
    _show_next_step(found, manifest, console)
    return 0 if found.patches else 1


def _by_running(
    subjects: list[str], overrides: list[str], arguments: argparse.Namespace, console: Console
) -> int:
    variant = load_config(overrides).variant
    call = subjects[0] if subjects else variant.patcher
    if call is None:
        raise InputError(_NO_SUBJECT)
    argv = _argv(arguments.argv, variant.patcher_argv)
    if arguments.stub:
        stubs = dict.fromkeys([*variant.stubs, *arguments.stub])
        overrides = [*overrides, f"variant.stubs=[{','.join(stubs)}]"]
    name = function_name(call)
    manifest = _manifest_path(arguments, name.partition(".")[0])
    glue = _new_file(Path.cwd() / f"{glue_name(manifest.stem)}.py", arguments)
    if files.is_dir(glue.with_suffix("")):
        fix = "Remove it, or choose another name with `-o`."
        raise InputError(Problem(f"would hide {glue.name}", files.show(glue.with_suffix("")), fix=fix))
    with stage_context(overrides, "merge_patches") as (settings, context):
        console.busy(f"running {name}")
        capture = capture_and_bake(
            context,
            Patcher(call=call, argv=argv, imports=context.variant.imports, watch=arguments.watch),
            lambda: source_index(context),
            glue,
            allow_packages=settings.allow_packages,
        )
        found = capture.found
        _refuse_no_change(found, name, console)
        files.write_text(manifest, found.manifest(call))
        _show(found, manifest, console)
        console.say(f"Watched {listing(found.patcher.watch, 20)}.")
        if found.glue:
            _show_glue(glue, console)
        differs = _show_proof(capture, settings, context, console)
    _show_variant_lines(found, manifest, context.variant.stubs, console)
    return 1 if differs or not found.patches else 0


def _argv(written: str | None, default: list[str]) -> list[str]:
    if written is None:
        return default
    try:
        return shlex.split(written)
    except ValueError as error:
        raise InputError(f"--argv: {str(error).lower()}") from None


def _refuse_no_change(found: PatcherFindings, name: str, console: Console) -> None:
    if found.patches or found.left_out:
        return
    for note in found.notes:
        console.warn(str(note))
    watched = listing(found.patcher.watch) or "any package"
    fix = "Does it need arguments, or another `--watch`?"
    raise InputError(Problem(f"{name} changed nothing in {watched}", fix=fix))


def _show_proof(
    capture: BakedCapture, settings: MergePatchesSettings, context: StageContext, console: Console
) -> bool:
    """Print the proof of a capture, and return whether it found a difference."""
    if not context.variant.model.is_given:
        console.say("Not proven: there is no model to run. Name a variant that has one, as in variant=NAME.")
        return False
    console.busy("running the model, baked and under the function")
    recorder = ModelRecorder(context, model_spec(context))
    proof = prove(recorder, capture, Tolerance(settings.rtol, settings.atol))
    if proof.holds:
        console.say(proof.message)
    else:
        console.error(proof.message)
    return not proof.holds


def _manifest_path(arguments: argparse.Namespace, stem: str) -> Path:
    path = files.Project(Path.cwd()).resolve(arguments.out or f"patches/{stem}.yaml")
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(
            Problem("a captured manifest is YAML", files.show(path), fix="End its name in .yaml.")
        )
    return _new_file(path, arguments)


def _new_file(path: Path, arguments: argparse.Namespace) -> Path:
    if path.exists() and not arguments.force:
        fix = "Pass `--force` to overwrite it, or choose another name with `-o`."
        raise InputError(Problem("exists already", files.show(path), fix=fix))
    return path


def _show(found: Findings, manifest: Path, console: Console) -> None:
    for title, problems in (("left out: ", found.left_out), ("note: ", found.notes)):
        for problem in problems[:_MOST_SHOWN]:
            console.say((title, "yellow"), textwrap.shorten(str(problem), 400, placeholder=" ..."))
        if len(problems) > _MOST_SHOWN:
            console.say((title, "yellow"), f"{len(problems) - _MOST_SHOWN} more, at the end of the manifest")
    wrappers = sum(patch.kind == "wrap" for patch in found.patches)
    kinds = f"{count(len(found.patches) - wrappers, 'replacement')}, {count(wrappers, 'wrapper')}"
    console.say(f"Wrote {files.show(manifest)}: {kinds}; {count(len(found.left_out), 'change')} left out.")


def _show_glue(glue: Path, console: Console) -> None:
    console.say(f"Wrote {files.show(glue)}, for patches that had no importable name. Ship it with them.")


def _show_next_step(found: Findings, manifest: Path, console: Console) -> None:
    if not found.patches:
        return
    advice = f"To bake it, add `patches: [{files.show(manifest)}]` to the variant"
    if any(patch.when for patch in found.patches):
        advice += ", and `flags` or `flags_from` for its conditions"
    console.say(f"{advice}.")
    console.say("To hold the bake to the port's own patching, add `patcher` and `stubs` too.")


def _show_variant_lines(found: PatcherFindings, manifest: Path, stubs: list[str], console: Console) -> None:
    """Print the lines that bake a manifest, and hold every build to the code that it was captured from."""
    if not found.patches:
        return
    lines: dict[str, str | list[str]] = {
        "patches": [files.show(manifest)],
        "patcher": found.patcher.call,
        "patcher_argv": found.patcher.argv,
        "stubs": stubs,
    }
    console.say("To bake it, and hold every build to the port's own patching, put this in the variant:")
    for key, value in lines.items():
        if isinstance(value, str):
            console.say(f"  {key}: {_as_yaml(value)}")
        elif value:
            console.say(f"  {key}: [{', '.join(map(_as_yaml, value))}]")


def _as_yaml(text: str) -> str:
    """Quote a text unless YAML and Hydra are sure to read it as it is."""
    if re.fullmatch(r"--[\w-]+|[a-z_][\w-]*[./_][\w./-]*", text, re.ASCII):
        return text
    if text.isidentifier() and files.parse_yaml(text, "") == text:
        return text
    return json.dumps(text.replace("${", r"\${"), ensure_ascii=False)
