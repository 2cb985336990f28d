"""Turn Hydra's and OmegaConf's exceptions into errors that name the key and the fix."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException

from ...errors import InputError, Problem, suggest

_LAUNCHER_EXTRAS = {"joblib": "joblib", "submitit_slurm": "submitit", "submitit_local": "submitit"}


@contextmanager
def hydra_errors() -> Iterator[None]:
    """Raise what Hydra raises inside the block as an `InputError`."""
    try:
        yield
    except MissingConfigException as error:
        raise InputError(_missing(error)) from None
    except OverrideParseException as error:
        fix = "Put the value in quotes that the shell leaves alone: \"key='value'\"."
        raise InputError(Problem(f"the override '{error.override}' cannot be read", fix=fix)) from None
    except (HydraException, OmegaConfBaseException) as error:
        causes = [cause for cause in (error, error.__cause__) if cause is not None and str(cause)]
        raise InputError(": ".join(map(_describe, causes))) from None


@contextmanager
def composition_errors() -> Iterator[None]:
    """Do the same for a composition, in which Hydra also meets bad input with Python's own exceptions."""
    try:
        with hydra_errors():
            yield
    except RecursionError:
        raise InputError("defaults: the configs include each other without end") from None
    except KeyError as error:
        raise InputError(f"hydra.job.env_copy: the variable {error} is not set") from None
    except ValueError as error:
        raise InputError(_describe(error)) from None


def _missing(error: MissingConfigException) -> Problem:
    group, _, option = (error.missing_cfg_file or "").rpartition("/")
    if group == "hydra/launcher" and option in _LAUNCHER_EXTRAS:
        return Problem(
            f"the launcher '{option}' is not installed",
            fix=f"Install torchkiln's `{_LAUNCHER_EXTRAS[option]}` extra.",
        )
    what = f"{group} config".strip()
    if group.partition("/")[0] == "variant":
        what, option = "variant", f"{group}/{option}".removeprefix("variant/")
    fix = suggest(option, error.options or ()) or f"Write it as conf/{error.missing_cfg_file}.yaml."
    return Problem(f"there is no {what} '{option}'", fix=fix)


def _describe(error: BaseException) -> str:
    if not isinstance(error, OmegaConfBaseException):
        return " ".join(str(error).split("    full_key:")[0].split())
    message = str(error).splitlines()[0]
    if error.full_key:
        return f"{error.full_key}: {message}"
    return message
