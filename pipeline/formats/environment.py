"""The environment as an input: which variables count, and the facts that are recorded like one."""

import re

EVERY_VARIABLE = "the environment"
"""Stands for all the variables but the session's, where code has gone through them."""
THREAD_COUNT = "the thread count"
PROCESSOR = "the processor's kind"
"""With either of these, torch picks other kernels."""

_SESSION_PREFIXES = (
    "SLURM|SUBMITIT|SRUN|SBATCH|PBS|LSB|SGE|PMIX?|OMPI|TORCHELASTIC|TORCHKILN|LOKY|JOBLIB|PYTEST|GITHUB|RUNNER|CI|"
    "KUBERNETES|SSH|GPG|XDG_SESSION|DBUS|TERM|TMUX|ITERM|KITTY|KONSOLE|GNOME|VSCODE|CONDA|VIRTUAL_ENV|BASH|ZSH|LC"
)
_SESSION_NAMES = (
    r"_|PATH|PWD|OLDPWD|SHLVL|SHELL|PS\d|PROMPT.*|HIST.*|HOSTNAME|USER|USERNAME|LOGNAME|LNAME|MAIL|DISPLAY|"
    "WINDOWID|WINDOW|STY|COLUMNS|LINES|(COLOR|NO_COLOR|FORCE_COLOR|LS_COLORS).*|LANG|LANGUAGE|TMPDIR|TEMP|TMP|"
    "XDG_RUNTIME_DIR|JOB_ID|.*_TOKEN|(CUDA|HIP|ROCR|NVIDIA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|.*_NUM_THREADS|"
    "OMP_WAIT_POLICY|PYTHON(PATH|HASHSEED|UNBUFFERED|DONTWRITEBYTECODE|IOENCODING|UTF8|STARTUP)"
)
_SESSION = re.compile(f"({_SESSION_PREFIXES})(_.*)?|{_SESSION_NAMES}")


def is_session_variable(name: str) -> bool:
    """Say whether a variable tells of the shell or the job, and so steers no library's results.

    Those that do so in a known way, such as the visible devices and the threads, are counted in that way.
    """
    return _SESSION.fullmatch(name) is not None


def stands_for(recorded: str, name: str) -> bool:
    """Say whether what was recorded as read, such as `TQDM_*`, takes in the variable of this name."""
    if recorded == EVERY_VARIABLE:
        return not is_session_variable(name)
    if recorded.endswith("*"):
        return name.startswith(recorded[:-1])
    return name == recorded


def variable_label(name: str) -> str:
    """Name a variable, or one of the facts above, in a message."""
    return name if " " in name else f"${name}"
