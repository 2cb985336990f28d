# Ordinary uses of a name that holds a proxy. The keys are explained in cases_cycles.yaml.
# A patch's module that calls `import_module` makes its patches wait for first use.

- name: what_took_a_waiting_class_gets_the_patch
  core: &holders |
    import collections, dataclasses, enum, functools, typing, weakref
    class K:
        pass
    @functools.singledispatch
    def shard(layer):
        return "generic"
    @shard.register(K)
    def _(layer):
        return "k"
    FROZEN = frozenset({K})
    PLANS = {"tp": {K: "replicate"}, "all": [(1, {K})]}
    ORDERED = collections.OrderedDict([(int, 1), (K, 2), (str, 3)])
    WEAK = weakref.WeakKeyDictionary({K: "weak"})
    PAIR = collections.namedtuple("Pair", "cls size")(K, 1)
    MAKE = functools.partial(K)
    def defaults(first=K, *, second: K = K):
        return first is K and second is K
    @dataclasses.dataclass
    class Spec:
        module: type = K
        other: typing.Optional[K] = None
    SPEC = Spec()
    class Kind(enum.Enum):
        NORM = K
    def later():
        pass
  fixes: |
    from lib.core import K, later
    class K2(K):
        pass
  patches: &swap_class
  - {target: lib.core.K, replace: port.fixes.K2}
  setup: &make "k = core.K()\n"
  probe: &holders_probe >-
    [type(k).__name__, core.shard(k), type(k) in core.FROZEN, core.PLANS["tp"][type(k)],
     type(k) in core.PLANS["all"][0][1], list(core.ORDERED.values()), core.ORDERED[type(k)], core.WEAK[type(k)],
     core.PAIR.cls == type(k), type(core.MAKE()) is type(k), core.defaults(), core.Spec().module == type(k),
     core.SPEC.module == type(k), isinstance(k, typing.get_args(typing.get_type_hints(core.Spec)["other"]))]
  expect: &holders_give [K2, k, true, replicate, true, [1, 2, 3], 2, weak, true, true, true, true, true, true]

- name: what_took_a_class_that_waits_for_first_use_gets_the_patch
  core: *holders
  fixes: |
    import importlib
    from lib.core import K
    importlib.import_module("lib.user")
    class K2(K):
        pass
  patches: *swap_class
  setup: *make
  probe: *holders_probe
  expect: *holders_give

- name: what_took_a_conditional_class_follows_it
  core: *holders
  fixes: &plain_class "class K2:\n    pass\n"
  patches: &route_class
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.fast}
  setup: *make
  probe: *holders_probe
  expect: *holders_give

- name: table_keyed_by_a_conditional_class_follows_a_change_of_flag
  modes: [routed]
  core: "class K:\n    pass\nTABLE = {K: 'found'}\nSET = frozenset({K})\n"
  fixes: *plain_class
  patches: *route_class
  setup: |
    from settings import FLAGS
    seen = []
    for FLAGS.fast in (True, False, True):
        k = core.K()
        seen.append([type(k).__name__, core.TABLE.get(type(k)), type(k) in core.SET])
  probe: seen
  expect: [[K2, found, true], [K, found, true], [K2, found, true]]

- name: first_use_is_inside_a_loop_over_a_table
  core: |
    import collections
    class K:
        pass
    class L:
        pass
    ORDERED = collections.OrderedDict([(K, 1), (L, 2), (int, 3)])
    SET = {K, L, int}
  fixes: "import importlib\nimportlib.import_module('lib.core')\nclass K2:\n    pass\nclass L2:\n    pass\n"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.fast}
  - {target: lib.core.L, replace: port.fixes.L2}
  probe: >-
    [[type(cls()).__name__ + str(size) for cls, size in core.ORDERED.items()],
     sorted(type(cls()).__name__ for cls in core.SET), [core.ORDERED[type(cls())] for cls in (core.K, core.L)]]
  expect: [[K21, L22, int3], [K2, L2, int], [1, 2]]

- name: uses_that_take_only_a_real_class
  core: &real_uses |
    import abc
    class Base(abc.ABC):
        pass
    class Virtual(abc.ABC):
        pass
    class K(Base):
        size = 1
    def uses(x):
        match x:
            case K(size=size):
                matched = size
        Virtual.register(K)
        blank = Base()
        blank.__class__ = K
        return [
            matched, type(x) is K, x.__class__ is not K, object.__new__(K).size, type("L", (K,), {}).size,
            issubclass(K, Base), isinstance(x, Virtual), blank.size,
        ]
  user: |
    from lib import core
    from lib.core import Base, K as Layer
    def uses(x, spec=Layer):
        from lib.core import K
        return [type(x) is Layer, core.K is type(x), type(x) is K, issubclass(spec, Base)]
  fixes: |
    from lib.core import Base
    class K2(Base):
        size = 2
  patches: *route_class
  probe: '[core.uses(core.K()), user.uses(core.K())]'
  expect: [[2, true, false, 2, 2, true, true, 2], [true, true, true, true]]

- name: use_of_a_real_class_is_the_first_use_of_a_waiting_one
  core: |
    class K:
        size = 1
    def blank():
        return object.__new__(K)
  fixes: |
    import importlib
    importlib.import_module("lib.core")
    class K2:
        size = 2
  patches: *swap_class
  probe: core.blank().size
  expect: 2

- name: waiting_exception_is_raised_and_caught
  core: |
    class Error(Exception):
        pass
    def run(error=None):
        try:
            if error:
                raise error
            raise Error
        except Error as caught:
            return type(caught).__name__
        except KeyError:
            return "other"
  fixes: |
    import importlib
    importlib.import_module("lib.core")
    class Failure(Exception):
        pass
  patches:
  - {target: lib.core.Error, replace: port.fixes.Failure}
  probe: '[core.run(KeyError()), core.run()]'
  expect: [other, Failure]

- name: script_that_needs_a_real_class
  modes: [routed]
  core: &class "class K:\n    pass\n"
  fixes: *plain_class
  files:
    train.py: "from lib.core import K\nprint(type(K()) is K)\n"
  patches: *route_class
  fails: train.py:2 has `is`, which takes only a real class

- name: conditional_class_answers_as_a_class_does
  core: |
    import dataclasses, enum, typing
    T = typing.TypeVar("T")
    @dataclasses.dataclass
    class K(typing.Generic[T]):
        a: int = 1
    class Mode(enum.Enum):
        A = "a"
  fixes: |
    import dataclasses, enum, typing
    T = typing.TypeVar("T")
    @dataclasses.dataclass
    class K2(typing.Generic[T]):
        "Second."
        b: str = "b"
    class Mode(enum.Enum):
        A = "a"
        B = "b"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.fast}
  - {target: lib.core.Mode, replace: port.fixes.Mode, when: flags.fast}
  setup: |
    import dataclasses
    from unittest import mock
    K, Mode = core.K, core.Mode
    with mock.patch("lib.core.K", 5):
        mocked = core.K
  probe: >-
    [[field.name for field in dataclasses.fields(K)], dataclasses.is_dataclass(K), K[int]().b, K.__doc__,
     list(typing.get_type_hints(K)), "b" in vars(K), isinstance(K, type), isinstance(K(), K | None),
     isinstance(K(), (int, K)), K in (int, fixes.K2), inspect.getsource(K).count("K2"), K.__mro__[0].__name__,
     [mode.name for mode in Mode], Mode("b") is Mode["B"] is Mode.B, len(Mode), Mode.B in Mode, mocked, core.K is K]
  expect: [[b], true, b, Second., [b], true, true, true, true, true, 1, K2, [A, B], true, 2, true, 5, true]

- name: pickle_from_before_the_bake_loads
  core: "class K:\n    class Inner:\n        pass\n"
  fixes: *plain_class
  files: &package_imports_it
    lib/__init__.py: "from . import core\n"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.debug}
  orders: &also_unimported [[], [lib.core], [port.fixes]]
  setup: &old_pickle |
    OLD = b"\x80\x02clib.core\nK\nq\x00)\x81q\x01}q\x02X\x01\x00\x00\x00aq\x03K\x05sb."
    k = pickle.loads(OLD)
  probe: '[type(k).__name__, k.a, pickle.dumps(k, 2) == OLD, type(pickle._loads(OLD)) is type(k)]'
  expect: [K, 5, true, true]

- name: pickle_from_before_the_bake_is_the_first_use
  core: *class
  fixes: "import importlib\nimportlib.import_module('lib.core')\nclass K2:\n    pass\n"
  patches: *swap_class
  orders: *also_unimported
  setup: *old_pickle
  probe: '[type(k).__name__, k.a]'
  expect: [K2, 5]

- name: instance_of_a_saved_original_pickles
  core: *class
  fixes: "from lib.core import K as Stock\nclass K2(Stock):\n    pass\n"
  patches: *swap_class
  probe: type(pickle.loads(pickle.dumps(fixes.Stock()))) is fixes.Stock
  expect: true

- name: kernel_is_launched_by_subscript
  files:
    jit.py: |
      class Kernel:
          def __init__(self, fn):
              self.fn = fn
          def __getitem__(self, grid):
              return self.fn
      def jit(fn):
          return Kernel(fn)
  core: |
    from jit import jit
    @jit
    def waiting(x):
        return "orig"
    @jit
    def routed(x):
        return "orig"
    def plain(x):
        return "orig"
  fixes: |
    import importlib
    from jit import Kernel, jit
    importlib.import_module("lib.core")
    @jit
    def kernel(x):
        return "new"
    def as_kernel(fn):
        return Kernel(fn)
  patches:
  - {target: lib.core.waiting, replace: port.fixes.kernel}
  - {target: lib.core.routed, replace: port.fixes.kernel, when: flags.fast}
  - {target: lib.core.plain, wrap: port.fixes.as_kernel, when: flags.fast}
  probe: '[core.waiting[1,](0), core.routed[1,](0), core.plain[1,](0), core.routed.fn.__name__]'
  expect: [new, new, orig, kernel]

- name: attributes_of_a_patch_are_read_through_its_name
  core: "def cached(x):\n    pass\ndef tagged(x):\n    pass\ndef generic(x):\n    pass\n"
  fixes: |
    import functools
    @functools.lru_cache
    def cached(x):
        return x
    def tagged(x):
        return x
    tagged.is_fused = True
    @functools.singledispatch
    def generic(x):
        return "any"
  patches:
  - {target: lib.core.cached, replace: port.fixes.cached, when: flags.fast}
  - {target: lib.core.tagged, replace: port.fixes.tagged, when: flags.fast}
  - {target: lib.core.generic, replace: port.fixes.generic, when: flags.fast}
  setup: |
    core.cached(1)
    core.generic.register(int, lambda x: "int")
  probe: '[core.cached.cache_info().currsize, core.tagged.is_fused, core.generic(1), inspect.isfunction(core.tagged)]'
  expect: [1, true, int, true]

- name: marks_stay_readable
  files:
    lib/marks.py: |
      def mark(thing):
          thing.swap_name = thing.__name__
          return thing
  core: |
    import functools
    from lib.marks import mark
    @mark
    def f():
        return "orig"
    @mark
    def h():
        return "orig"
    @mark
    def wrapped():
        return "orig"
    @functools.lru_cache
    def cached():
        return "orig"
    @mark
    class K:
        own = 1
    class L:
        @staticmethod
        @mark
        def s():
            return "orig"
    AT_IMPORT = [thing.swap_name for thing in (f, h, wrapped, K, L.s)]
  fixes: |
    def g():
        return "new"
    def a(fn):
        return lambda: f"a({fn()})"
    class K2:
        pass
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.h, replace: port.fixes.g, when: flags.fast}
  - {target: lib.core.wrapped, wrap: port.fixes.a}
  - {target: lib.core.cached, replace: port.fixes.g}
  - {target: lib.core.K, replace: port.fixes.K2}
  - {target: lib.core.L.s, replace: port.fixes.g}
  modes: [folded]
  probe: >-
    [core.AT_IMPORT, core.f(), core.h(), core.wrapped(), core.L().s(), core.f.swap_name, core.cached.cache_clear(),
     hasattr(core.K, "own")]
  expect: [[f, h, wrapped, K, s], new, new, a(orig), new, f, null, false]

- name: mark_is_read_at_import_while_its_patch_waits
  core: |
    def mark(fn):
        fn.swap_name = fn.__name__
        return fn
    def uses(fn):
        NAMES.append(fn.swap_name)
        return lambda cls: cls
    NAMES = []
    @mark
    def f():
        return "orig"
    @mark
    def h():
        return "orig"
    @uses(f)
    @uses(h)
    class Layer:
        pass
  fixes: |
    import importlib
    importlib.import_module("lib.core")
    def g():
        return "new"
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.h, replace: port.fixes.g, when: flags.fast}
  probe: '[core.NAMES, core.f(), core.h(), core.f.swap_name, core.h.swap_name]'
  expect: [[f, h], new, new, f, h]

- name: torchscript_at_import_cannot_follow_a_flag
  modes: [routed]
  core: |
    import torch
    def gelu(x):
        return x
    def inner(x):
        return gelu(x)
    @torch.jit.script
    def bias_gelu(x):
        return inner(x)
  fixes: "def g(x):\n    return x\n"
  patches:
  - {target: lib.core.gelu, replace: port.fixes.g, when: flags.fast}
  fails: TorchScript compiles it into its caller at import (lib/core.py:6), which then cannot follow a flag

- name: table_entry_waits_and_follows_a_flag
  core: "def plain(x):\n    return 'orig'\nTABLE = {'a': plain, 'b': plain}\nCOPY = dict(TABLE)\n"
  fixes: "import importlib\nimportlib.import_module('lib.core')\ndef g(x):\n    return 'new'\n"
  patches:
  - {target: "lib.core.TABLE['a']", replace: port.fixes.g}
  - {target: "lib.core.TABLE['b']", replace: port.fixes.g, when: flags.fast}
  probe: '[core.TABLE["a"](1), core.TABLE["b"](1), core.COPY["a"] is fixes.g, core.plain(1)]'
  expect: [new, new, true, orig]

- name: decorator_is_handed_the_object_that_another_has_made
  files:
    hub.py: |
      def swappable(function):
          class Layer:
              layer_name = function.__name__
              def __call__(self):
                  return function()
          return Layer()
      def marked(function):
          function.layer_name = function.__name__
          return function
      def uses(*layers):
          def decorate(cls):
              cls.layers = {layer.layer_name: layer for layer in layers}
              return cls
          return decorate
  core: |
    from hub import marked, swappable, uses
    @swappable
    def rope():
        return "orig"
    @marked
    def norm():
        return "orig"
    @uses(rope, norm)
    class K:
        def v(self):
            return rope()
  fixes: "def g():\n    return 'new'\ndef h():\n    return 'new'\n"
  patches:
  - {target: lib.core.rope, replace: port.fixes.g, when: flags.fast}
  - {target: lib.core.norm, replace: port.fixes.h}
  probe: '[core.K().v(), type(core.K.layers["rope"])()(), core.K.layers["norm"]()]'
  expect: [new, orig, new]
