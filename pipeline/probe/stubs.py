"""Stand in for packages that are absent here, so that code written for other hardware can be imported.

Every attribute of a stub is a class that can be called, subclassed and used as a decorator. It computes
nothing, so each answer that code takes from one is noted, and one that is given a tensor raises.
"""

from __future__ import annotations

import abc
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

from .lookup import importing

T = TypeVar("T")

_NAME = "__stub_name__"
_BACKEND_PREFIX = "torch_"
_OPERATORS = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or")

listed: list[str] = []
"""The names that `install` was given in this process."""
answers: dict[str, None] = {}
"""Each place at which code has taken an answer from a stub, such as `port.chip:12 asks npu.is_310p()`."""
_made: dict[str, type] = {}


def install(names: Sequence[str]) -> None:
    """From now on, stand in for each of these packages or modules that no import can find."""
    if not names:
        return
    listed.extend(names)
    # Last, so that whatever is installed is found first.
    sys.meta_path.append(_StubFinder())
    for name in names:
        if name.startswith(_BACKEND_PREFIX) and name.isidentifier():
            _add_backend(name)


def stub_name(value: object) -> str | None:
    """Give the dotted name of a stub module or of a value that came from one, and `None` for all else."""
    if type(value) is _StubModule:
        return value.__name__
    if type(value) is _StubType:
        name: str | None = vars(value).get(_NAME)
        return name
    return None


def absent_package(error: BaseException) -> str | None:
    """Name the top-level package whose absence has caused an error, if that is the cause."""
    cause: BaseException | None = error
    while cause is not None:
        if type(cause) is ModuleNotFoundError and cause.name and cause.name.isidentifier():
            return cause.name
        # A port may catch the error, and raise another with its own advice.
        cause = cause.__cause__ or (cause.__context__ if isinstance(cause, ImportError) else None)
    return None


def _add_backend(package: str) -> None:
    """Add `torch.npu` for an absent `torch_npu`, as a back end outside PyTorch's tree does when it loads."""
    spec = importlib.util.find_spec(package)
    if spec is None or not isinstance(spec.loader, _StubFinder):
        return
    device = package.removeprefix(_BACKEND_PREFIX)
    torch = importlib.import_module("torch")
    if not hasattr(torch, device):
        setattr(torch, device, importlib.import_module(f"{package}.{device}"))
        sys.modules[f"torch.{device}"] = getattr(torch, device)


class _StubFinder(Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        parent = sys.modules.get(name.rpartition(".")[0])
        is_listed = any(f"{entry}.".startswith(f"{name}.") for entry in listed)
        if is_listed or type(parent) is _StubModule:
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StubModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        # Ports find their headers and libraries beside it.
        module.__file__ = f"/<stub>/{module.__name__.replace('.', '/')}/__init__.py"


class _StubModule(ModuleType):
    """Its `__dict__` holds only what was assigned, since patchers ask every module for every name."""

    def __getattr__(self, name: str) -> object:
        if name == "__version__":
            return _answer(f"{self.__name__}.__version__", "0.0.0")
        if name.startswith("__"):
            raise AttributeError(f"the stub {self.__name__} has no attribute {name!r}")
        return _stub(f"{self.__name__}.{name}")

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        # An imported submodule takes the place of the function of the same name.
        return _stub(self.__name__)(*args, **kwargs)


class _StubType(abc.ABCMeta):
    """The type of stubs and of their subclasses. Only the subclasses make instances."""

    def __getattr__(cls, name: str) -> object:
        # A subclass may use what the absent base would give it. Private names are Python's and libraries'.
        hidden = "__" if stub_name(cls) else "_"
        if name.startswith(hidden):
            raise AttributeError(name)
        return _stub(f"{_inherited_name(cls)}.{name}")

    def __call__(cls, /, *args: Any, **kwargs: Any) -> Any:
        name = stub_name(cls)
        if name is None:
            return super().__call__(*args, **kwargs)
        if len(args) == 1 and not kwargs and (inspect.isroutine(args[0]) or inspect.isclass(args[0])):
            return args[0]
        _refuse_tensors(name, [*args, *kwargs.values()])
        return _stub(f"{name}()")

    def __getitem__(cls, key: object) -> type:
        return cls

    def __setitem__(cls, key: object, value: object) -> None:
        return None

    def __enter__(cls) -> type:
        return cls

    def __exit__(cls, *error: object) -> None:
        return None

    def __iter__(cls) -> Iterator[object]:
        return iter(_answer(stub_name(cls), ()))

    def __eq__(cls, other: object) -> bool:
        if isinstance(other, int | float | str):
            return _answer(stub_name(cls), False)
        return cls is other

    def __hash__(cls) -> int:
        return id(cls)

    def __repr__(cls) -> str:
        name = stub_name(cls)
        return f"<stub {name}>" if name else super().__repr__()


def _answering(value: object) -> Callable[..., object]:
    return lambda cls, *_: _answer(stub_name(cls), value)


def _add_operators() -> None:
    # True, since a port that asks whether its hardware is there is to do what it does on that hardware.
    fixed = {"bool": True, "index": 1, "float": 1.0, "len": 0, "fspath": "/<stub>"}
    fixed |= dict.fromkeys(("contains", "lt", "le", "gt", "ge"), False)
    for name, value in fixed.items():
        setattr(_StubType, f"__{name}__", _answering(value))
    for name in _OPERATORS:
        setattr(_StubType, f"__{name}__", lambda cls, _: cls)
        setattr(_StubType, f"__r{name}__", lambda cls, _: cls)


_add_operators()


class _StubBase:
    """Lets a subclass pass anything on to its absent base."""

    def __init__(self, /, *args: object, **kwargs: object) -> None:
        super().__init__()

    def __init_subclass__(cls, /, **kwargs: object) -> None:
        super().__init_subclass__()


def _stub(name: str) -> type:
    if name not in _made:
        module, _, last = name.rpartition(".")
        bases: tuple[type, ...] = (_StubBase,)
        if last.endswith(("Error", "Exception")):
            # `except` takes nothing else.
            bases += (Exception,)
        _made[name] = _StubType(last, bases, {_NAME: name, "__module__": module})
    return _made[name]


def _inherited_name(cls: type) -> str:
    return next(name for name in map(stub_name, cls.__mro__) if name)


def _answer(name: str | None, value: T) -> T:
    """Give a made-up answer, and note who has asked for it."""
    frame = sys._getframe(2)
    module = str(frame.f_globals.get("__name__"))
    # Python, torch and the probe look at whatever they meet, and decide nothing about the port.
    if name and module.partition(".")[0] not in (*sys.stdlib_module_names, "torch", __name__.split(".")[0]):
        answers[f"{module}:{frame.f_lineno} asks {name}"] = None
    return value


def _refuse_tensors(name: str, arguments: Sequence[object]) -> None:
    """A model that went on with a stub for a result would be traced and compared without that step."""
    torch = sys.modules.get("torch")
    if torch is None or not any(isinstance(argument, torch.Tensor) for argument in arguments):
        return
    if not importing():
        raise RuntimeError(
            f"{name} is a stub, and cannot compute with a tensor. Build this model where its package is "
            "installed, or set variant.model.factory or command to null."
        )
