# Import cycles and saved originals. The format is that of cases.yaml, with more keys:
# `files` adds files, `setup` runs before the probe, `fails` is part of a message, `modes` and `orders`
# narrow what is run, and `namespace` leaves out the packages' `__init__.py`.
# `status` lists what becomes of each patch. It is one list, or a list for each mode, as `warns` is.

- name: subclass_beside_a_class_that_its_replacement_extends
  core: &family |
    class K:
        def v(self):
            return "orig"
    class L(K):
        def v(self):
            return "L+" + super().v()
    TABLE = {K: "k", "k": K}
  fixes: &extends |
    from lib.core import K
    class K2(K):
        def v(self):
            return "new+" + super().v()
  user: |
    from lib.core import K
    class U(K):
        pass
  patches: &swap_class
  - {target: lib.core.K, replace: port.fixes.K2}
  probe: &family_probe >-
    [core.L().v(), user.U().v(), core.K is fixes.K2 is user.K is core.TABLE["k"], core.TABLE[fixes.K2]]
  expect: &family_gives [L+new+orig, new+orig, true, k]

- name: subclass_in_namespace_packages
  namespace: true
  core: *family
  fixes: *extends
  user: &user_subclass |
    from lib.core import K
    class U(K):
        pass
  patches: *swap_class
  probe: *family_probe
  expect: *family_gives

- name: subclass_with_reexports_in_both_packages
  core: *family
  fixes: *extends
  user: *user_subclass
  files:
    lib/__init__.py: "from .core import K, L\nfrom .user import U\n"
    port/__init__.py: "'''Doc.'''\nfrom .fixes import K2\n"
  patches:
  - {target: lib.K, replace: port.K2}
  probe: *family_probe
  expect: *family_gives

- name: base_taken_through_the_package
  core: *family
  fixes: |
    from lib import K
    class K2(K):
        def v(self):
            return "new+" + super().v()
  user: *user_subclass
  files:
    lib/__init__.py: "from .core import K\n"
  patches: *swap_class
  probe: *family_probe
  expect: *family_gives

- name: replacement_needs_a_later_name
  core: |
    class K:
        def v(self):
            return "orig"
    class L(K):
        pass
    def later():
        return "later+"
  fixes: |
    from lib.core import K, later
    class K2(K):
        def v(self):
            return later() + super().v()
  patches: *swap_class
  probe: '[core.L().v(), core.K is fixes.K2]'
  expect: [later+orig, true]

- name: bound_without_anyone_importing_the_patch
  core: |
    class K:
        A = 1
    class L(K):
        pass
    def later():
        pass
  fixes: |
    from lib.core import K, later
    class K2(K):
        A = 2
  patches: *swap_class
  orders: [[lib.core]]
  probe: '[core.L.A, type(core.K) is type]'
  expect: [2, true]

- name: dataclass_subclass_in_a_cycle
  core: |
    from dataclasses import dataclass
    @dataclass
    class K:
        a: int = 1
    @dataclass
    class L(K):
        c: int = 3
    DEFAULT = L()
  fixes: |
    from dataclasses import dataclass
    from lib.core import K
    @dataclass
    class K2(K):
        b: int = 2
  patches: *swap_class
  probe: repr(core.DEFAULT)
  expect: L(a=1, b=2, c=3)

- name: init_subclass_of_the_replacement_runs
  core: *family
  fixes: |
    import lib.core
    SEEN = []
    class K2(lib.core.K):
        def __init_subclass__(cls):
            SEEN.append(cls.__name__)
  patches: *swap_class
  probe: fixes.SEEN
  expect: [L]

- name: patch_module_imports_a_subclass
  core: |
    class K:
        def v(self):
            return "orig"
  user: *user_subclass
  fixes: |
    from lib.core import K
    from lib.user import U
    class K2(K):
        def v(self):
            return "new+" + super().v()
  patches: *swap_class
  probe: '[user.U().v(), user.K is fixes.K2]'
  expect: [new+orig, true]

- name: base_through_another_module
  core: *family
  files:
    port/base.py: |
      from lib.core import K
      class Base(K):
          def v(self):
              return "base+" + super().v()
  fixes: |
    from .base import Base
    class K2(Base):
        pass
  patches: *swap_class
  probe: core.L().v()
  expect: L+base+orig

- name: replacement_extends_a_subclass_of_its_target
  core: |
    class K:
        def v(self):
            return "orig"
    class L(K):
        def v(self):
            return "L+" + super().v()
  fixes: |
    from lib.core import L
    class K2(L):
        pass
  patches: *swap_class
  probe: '[core.K().v(), core.K is fixes.K2]'
  expect: [L+orig, true]

- name: explicit_super_in_the_original
  core: |
    class K:
        def __init__(self):
            super(K, self).__init__()
            self.a = 1
  fixes: |
    from lib.core import K
    class K2(K):
        pass
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.fast}
  probe: '[core.K().a, type(core.K()).__name__]'
  expect: [1, K2]

- name: called_at_import_and_inlined
  core: |
    def helper():
        return "helper"
    def f():
        return "orig"
    VALUE = f()
  fixes: |
    from lib.core import helper, f as old
    def g():
        return helper() + old()
  patches: &swap_function
  - {target: lib.core.f, replace: port.fixes.g}
  status: [inlined]
  probe: core.VALUE
  expect: helperorig

- name: called_at_import_through_a_function
  core: |
    def f():
        return "orig"
    def build():
        return f()
    VALUE = build()
  fixes: |
    import lib.core
    def a(fn):
        return lambda: f"a({fn()})"
  patches:
  - {target: lib.core.f, wrap: port.fixes.a, when: flags.fast}
  warns:
    routed:
    - 'patches.yaml:2: lib.core.f: it is used at import (lib/core.py:5), without conditional patches if the
      flags are not ready. Decide the condition in variant.flags if that matters.'
  probe: core.VALUE
  expect: a(orig)

- name: method_called_at_import
  core: |
    class K:
        def v(self):
            return "orig"
    VALUE = K().v()
  fixes: |
    from lib.core import K
    old = K.v
    def g(self):
        return "new+" + old(self)
  patches:
  - {target: lib.core.K.v, replace: port.fixes.g}
  probe: core.VALUE
  expect: new+orig

- name: called_before_what_the_patch_imports_exists
  core: |
    def f():
        return "orig"
    VALUE = f()
    def later():
        pass
  fixes: |
    from lib.core import later
    def a(fn):
        return fn
  patches:
  - {target: lib.core.f, wrap: port.fixes.a}
  fails: lib/core.py:3), before its patch can be defined, in the import cycle port.fixes -> lib.core -> port.fixes

- name: called_by_a_module_that_the_patch_imports
  core: |
    def f():
        return "orig"
  user: |
    from lib.core import f
    VALUE = f()
  fixes: |
    from lib.user import VALUE
    def g():
        return VALUE
  patches: *swap_function
  fails: import cycle port.fixes -> lib.user -> port.fixes

- name: saved_in_every_way
  core: &plain |
    def f(x=0):
        return "orig"
  files:
    lib/renamed.py: "from .core import f as other\n"
  fixes: |
    import functools
    import lib.core
    from lib import core as c
    from lib.renamed import other
    try: from lib.core import f as guarded; x = 1
    except ImportError: guarded = None
    if True: inline = c.f
    attribute = lib.core.f
    fetched = getattr(c, "f")
    TABLE = {"old": functools.partial(lib.core.f, 1)}
    class Holder:
        old = staticmethod(c.f)
    @functools.wraps(c.f)
    def g(default=c.f):
        return [each() for each in (other, guarded, inline, attribute, fetched, TABLE["old"], Holder.old, default)]
  patches: *swap_function
  warns:
  - 'patches.yaml:2: lib.core.f: port.fixes.g refuses what the original took: the keyword `x`'
  probe: '[set(core.f()) == {"orig"}, core.f is fixes.g]'
  expect: [true, true]

- name: saved_by_a_star_import
  core: |
    def f():
        return "orig"
    def later():
        return "later"
  fixes: |
    from lib.core import *
    def g():
        return later() + f()
  patches:
  - {target: lib.core.f, replace: port.fixes.g, when: flags.fast}
  probe: core.f()
  expect: laterorig

- name: looked_up_at_the_call_means_the_patch
  core: *plain
  fixes: |
    import lib.core
    def g(x):
        return "new" if x == 0 else "again+" + lib.core.f(x - 1)
  patches: *swap_function
  warns:
  - 'patches.yaml:2: lib.core.f: port.fixes.g refuses what the original took: calls without `x`'
  probe: core.f(1)
  expect: again+new

- name: two_methods_saved_by_one_module
  core: |
    class K:
        def v(self):
            return "v"
        @classmethod
        def w(cls):
            return cls.__name__
  fixes: |
    from lib import core
    old_v, old_w = core.K.__dict__["v"], core.K.w
    def v(self):
        return "new" + old_v(self)
    def w(cls):
        return "new" + old_w()
  patches:
  - {target: lib.core.K.v, replace: port.fixes.v}
  - {target: lib.core.K.w, replace: port.fixes.w}
  probe: '[core.K().v(), core.K.w()]'
  expect: [newv, newK]

- name: another_patched_name_means_its_patch
  core: |
    def f():
        return "f"
    def h():
        return "h"
  files:
    port/more.py: |
      from lib.core import f
      def wrap(fn):
          return lambda: fn() + f()
  fixes: |
    from lib.core import h
    def wrap(fn):
        return lambda: fn() + "!"
    def seen():
        return h()
  patches:
  - {target: lib.core.f, wrap: port.fixes.wrap}
  - {target: lib.core.h, wrap: port.more.wrap}
  probe: '[core.h(), fixes.seen()]'
  expect: [hf!, hf!]

- name: patches_that_make_a_cycle_between_them
  core: |
    def f():
        return "f"
    def later():
        return "core"
  user: |
    def h():
        return "h"
    def later():
        return "user"
  fixes: |
    from lib.user import later
    def wrap(fn):
        return lambda: fn() + later()
  files:
    port/more.py: |
      from lib.core import later
      def wrap(fn):
          return lambda: fn() + later()
  patches:
  - {target: lib.core.f, wrap: port.fixes.wrap}
  - {target: lib.user.h, wrap: port.more.wrap}
  probe: '[core.f(), user.h()]'
  expect: [fuser, hcore]

- name: attributes_of_a_decorated_patch_in_a_cycle
  core: |
    def f(x):
        return "orig"
    def later():
        return 1
  user: "from lib.core import f as h\n"
  fixes: |
    import functools
    from lib.core import later
    @functools.lru_cache
    def g(x):
        return later()
  patches:
  - {target: lib.core.f, replace: port.fixes.g, when: flags.fast}
  probe: '[user.h(1), core.f(1), core.f.cache_info().hits]'
  expect: [1, 1, 1]

- name: a_package_that_runs_its_adaptor
  core: |
    def f(x, y=1):
        return "orig"
    class K:
        async def v(self):
            return "orig"
        @staticmethod
        def s():
            return "s"
    class C:
        A = 1
  files:
    port/__init__.py: "from . import adaptor\n"
    port/adaptor.py: |
      class Manager:
          @staticmethod
          def register_patch(target, patch):
              raise AssertionError("applied twice")
      def execute(pm):
          import lib.core
          from .fixes import a_wrapper, v, C2
          pm.register_patch("lib.core.f", a_wrapper)
          if lib.core.K: pm.register_patch(
              "lib.core.K.s",
              a_wrapper,
          )
          lib.core.K.v = v
          lib.core.C = C2
          lib.core.f = a_wrapper(lib.core.f)
      execute(Manager)
  fixes: |
    import functools
    from lib.core import C
    def a_wrapper(fn):
        @functools.wraps(fn)
        def inner(*args):
            return f"a({fn(*args)})"
        return inner
    async def v(self):
        global V
        return "new"
    class C2(C):
        A = 2
  patches:
  - {target: lib.core.f, wrap: port.fixes.a_wrapper}
  - {target: lib.core.K.s, wrap: port.fixes.a_wrapper}
  - {target: lib.core.K.v, replace: port.fixes.v}
  - {target: lib.core.C, replace: port.fixes.C2}
  orders: [[lib.core], [port.fixes, lib.core]]
  probe: >-
    [inspect.iscoroutinefunction(core.K.v), str(inspect.signature(core.f)), core.f(1), core.K().s(),
     asyncio.run(core.K().v()), core.C.A, isinstance(core.C(), core.C)]
  expect: [true, "(x, y=1)", a(orig), a(s), new, 2, true]

- name: patch_further_down_in_the_same_module
  core: |
    def f():
        return "orig"
    alias = f
    saved = f
    def g():
        return "new+" + saved()
    def a(fn):
        return lambda: f"a({fn()})"
    VALUE = f()
  patches:
  - {target: lib.core.f, replace: lib.core.g}
  - {target: lib.core.f, wrap: lib.core.a, when: flags.fast}
  warns:
    routed:
    - 'patches.yaml:4: lib.core.f: it is used at import (lib/core.py:9), without conditional patches if the
      flags are not ready. Decide the condition in variant.flags if that matters.'
  probe: '[core.f(), core.alias(), core.VALUE]'
  expect: [a(new+orig), a(new+orig), a(new+orig)]

- name: subclass_in_the_same_module_replaces_its_base
  core: |
    class K:
        def v(self):
            return "orig"
    class L(K):
        pass
    class K2(K):
        def v(self):
            return "new+" + super().v()
  patches:
  - {target: lib.core.K, replace: lib.core.K2}
  probe: '[core.K().v(), core.L().v()]'
  expect: [new+orig, new+orig]

- name: a_patch_that_is_patched
  core: *plain
  fixes: |
    def g():
        return "g"
  user: |
    def a(fn):
        return lambda: f"a({fn()})"
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: port.fixes.g, wrap: lib.user.a, when: flags.fast}
  warns: &takes_no_argument
  - 'patches.yaml:2: lib.core.f: port.fixes.g refuses what the original took: more than 0 positional
    arguments; the keyword `x`'
  probe: core.f()
  expect: a(g)

- name: patches_in_a_ring
  core: |
    def f():
        pass
    def g():
        pass
  patches:
  - {target: lib.core.f, replace: lib.core.g}
  - {target: lib.core.g, replace: lib.core.f}
  fails: cycle lib.core.f -> lib.core.g -> lib.core.f

- name: data_in_a_cycle
  core: |
    TABLE = {"k": 1}
    def size():
        return TABLE["k"]
  fixes: |
    from lib.core import TABLE
    NEW = {**TABLE, "k": 2, "old": TABLE["k"]}
  user: |
    from lib.core import TABLE
  patches:
  - {target: lib.core.TABLE, replace: port.fixes.NEW}
  probe: '[core.size(), user.TABLE]'
  expect: [2, {k: 2, old: 1}]

- name: a_lazy_package
  core: |
    __all__ = ["K"]
    class K:
        def v(self):
            return "orig"
  files:
    lib/__init__.py: |
      import importlib, sys, types
      _import_structure = {"core": ["K"]}
      class Lazy(types.ModuleType):
          def __getattr__(self, name):
              if name not in _import_structure["core"]:
                  raise AttributeError(name)
              return getattr(importlib.import_module("lib.core"), name)
      module = Lazy(__name__)
      module.__path__, module.__spec__ = __path__, __spec__
      sys.modules[__name__] = module
  fixes: |
    from lib import K
    class K2(K):
        def v(self):
            return "new+" + super().v()
  patches:
  - {target: lib.K, replace: port.fixes.K2}
  probe: sys.modules["lib"].K().v()
  expect: new+orig

- name: called_at_import_far_along_the_cycle
  core: "def f():\n    return 1\n"
  files:
    lib/a.py: "from . import b\n"
    lib/b.py: "from . import c\n"
    lib/c.py: "from .core import f\nif f():\n    pass\n"
  fixes: |
    def start():
        import lib.user
    start()
    import lib.a
    def a(fn):
        return fn
  patches:
  - {target: lib.core.f, wrap: port.fixes.a}
  fails: port.fixes -> lib.a -> lib.b -> lib.c -> port.fixes

- name: patch_reads_through_packages_that_are_being_imported
  core: ""
  files:
    lib/__init__.py: "from . import nn\n"
    lib/nn/__init__.py: "from . import functional\nclass Module:\n    pass\n"
    lib/nn/functional.py: "def f():\n    return 1\n"
  fixes: |
    import lib
    class Act(lib.nn.Module):
        pass
    def a(fn):
        return lambda: fn() + 1
  patches:
  - {target: lib.nn.functional.f, wrap: port.fixes.a}
  probe: sys.modules["lib"].nn.functional.f()
  expect: 2

- name: target_imports_without_the_device_stack
  core: "def f():\n    return 1\ndef h():\n    return 2\n"
  files:
    port/device.py: "import absent\ndef a(fn):\n    return absent.fuse(fn)\n"
  patches:
  - {target: lib.core.f, wrap: port.device.a}
  probe: core.h()
  expect: 2

- name: subclass_inside_a_package_that_the_adaptor_needs
  core: |
    class K:
        A = 1
        def __init__(self, x):
            self.x = x
    def available():
        pass
    ops = available()
  user: |
    from lib.core import K
    class Mixin:
        def __init__(self, x):
            super().__init__(x + ["mixin"])
    class U(Mixin, K):
        pass
    def later():
        pass
  files:
    port/__init__.py: "def execute():\n    from lib.user import later\nexecute()\n"
  fixes: |
    from lib.core import K
    class K2(K):
        A = 2
        def __init__(self, x):
            super().__init__(x + ["new"])
    def available():
        pass
  patches:
  - {target: lib.core.K, replace: port.fixes.K2}
  - {target: lib.core.available, replace: port.fixes.available}
  - {target: lib.core.ops, replace: port.fixes.K2}
  orders: [[lib.user], [port.fixes, lib.user]]
  probe: '[user.U([]).x, user.U.A, [each.__name__ for each in user.U.__bases__]]'
  expect: [[mixin, new], 2, [Mixin, K2]]

- name: attribute_set_on_a_target_that_waits
  core: "def f():\n    return 1\nf.fused = True\n"
  fixes: "import lib.core\ndef a(fn):\n    return lambda: 2\n"
  patches:
  - {target: lib.core.f, wrap: port.fixes.a}
  probe: '[core.f(), core.f.fused]'
  expect: [2, true]

- name: namesakes_saved_in_one_statement
  core: "def f():\n    return 'core'\n"
  user: "def f():\n    return 'user'\n"
  fixes: |
    from lib import core, user
    OLD = [core.f, user.f]
    def g():
        return [each() for each in OLD]
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.user.f, replace: port.fixes.g}
  probe: '[core.f(), user.f()]'
  expect: [[core, user], [core, user]]

- name: decorator_of_a_method_in_the_cycle
  core: "def deco(fn):\n    return fn\n"
  user: |
    from lib.core import deco
    class U:
        @deco
        def v(self):
            pass
  fixes: "from lib.user import U\ndef a(fn):\n    return fn\n"
  patches:
  - {target: lib.core.deco, wrap: port.fixes.a}
  fails: (lib/user.py:3), before its patch can be defined

- name: target_imports_its_patch_module
  core: |
    from port.fixes import helper
    class K:
        def v(self):
            return helper()
  fixes: |
    def helper():
        return "helper"
    def a(fn):
        return lambda self: "a" + fn(self)
  patches:
  - {target: lib.core.K.v, wrap: port.fixes.a}
  probe: core.K().v()
  expect: ahelper

- name: patch_beside_its_target_in_a_package_that_imports_both
  core: *family
  user: |
    from .core import K
    class K2(K):
        def v(self):
            return "new+" + super().v()
  files:
    lib/__init__.py: "from .user import K2\nfrom .core import K, L\n"
  patches:
  - {target: lib.K, replace: lib.K2}
  probe: '[core.L().v(), sys.modules["lib"].K is user.K2 is core.TABLE["k"]]'
  expect: [L+new+orig, true]

- name: patch_module_applies_itself
  core: *plain
  fixes: |
    from lib import core
    old = core.f
    def g():
        return "new+" + old()
    def a(fn):
        return lambda: f"a({fn()})"
    core.f = g
    core.f = a(core.f)
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.f, wrap: port.fixes.a}
  warns: *takes_no_argument
  probe: core.f()
  expect: a(new+orig)

- name: inherited_method_of_a_waiting_class
  core: |
    class K:
        def v(self):
            return "orig"
    class L(K):
        pass
  fixes: |
    from lib.core import K
    class K2(K):
        def v(self):
            return "new+" + super().v()
    def a(fn):
        return lambda self: f"a({fn(self)})"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2}
  - {target: lib.core.L.v, wrap: port.fixes.a, when: flags.fast}
  probe: '[core.L().v(), core.K().v()]'
  expect: [a(new+orig), new+orig]

- name: saved_by_computed_values
  core: |
    def f():
        return "f"
    class K:
        def v(self):
            return "v"
  fixes: |
    import importlib
    first = importlib.import_module("lib.core").f
    import lib.core
    TABLE = {name: getattr(lib.core, name) for name in ["f"]}
    def make():
        from lib.core import f
        return lambda: first() + TABLE["f"]() + f()
    def extend(cls):
        old = cls.v
        return lambda self: "new+" + old(self)
    g = make()
    v = extend(lib.core.K)
  patches:
  - {target: lib.core.f, replace: port.fixes.g, when: flags.fast}
  - {target: lib.core.K.v, replace: port.fixes.v}
  probe: '[core.f(), core.K().v()]'
  expect: [fff, new+v]

- name: base_and_subclass_both_replaced
  core: *family
  fixes: |
    from lib.core import K, L
    class K2(K):
        def v(self):
            return "K2+" + super().v()
    class L2(L):
        def v(self):
            return "L2+" + super().v()
  patches:
  - {target: lib.core.K, replace: port.fixes.K2}
  - {target: lib.core.L, replace: port.fixes.L2}
  probe: core.L().v()
  expect: L2+L+K2+orig

- name: waiting_exception_in_a_tuple
  core: "class E(Exception):\n    pass\nCAUGHT = (E,)\ndef later():\n    pass\n"
  fixes: "from lib.core import E, later\nclass E2(E):\n    pass\n"
  patches:
  - {target: lib.core.E, replace: port.fixes.E2}
  probe: core.CAUGHT[0] is fixes.E2
  expect: true

- name: subclass_that_shares_a_mixin_with_the_replacement_keeps_the_original
  core: "class K:\n    def v(self):\n        return 'orig'\n"
  files:
    port/custom.py: |
      from lib.core import K
      class Mixin:
          def v(self):
              return "mixin+" + super().v()
      class Custom(Mixin, K):
          pass
  fixes: |
    import importlib
    from lib.core import K
    from port.custom import Mixin
    importlib.import_module("lib.core")
    class Slopes(Mixin):
        pass
    class K2(Slopes, K):
        pass
  patches:
  - {target: lib.core.K, replace: port.fixes.K2}
  probe: '[core.K().v(), sys.modules["port.custom"].Custom().v(), core.K.__name__]'
  expect: [mixin+orig, mixin+orig, K2]

- name: factory_imports_a_module_that_imports_the_target
  core: "def f():\n    return 'orig'\ndef later():\n    return 'later'\n"
  files:
    port/words.py: "from lib.core import later\ndef word():\n    return later()\n"
  fixes: |
    def a(fn):
        from port.words import word
        return lambda: f"{word()}({fn()})"
  patches:
  - {target: lib.core.f, wrap: port.fixes.a}
  orders: [[lib.core], [port.fixes, lib.core], [port.words, lib.core], [port.fixes, port.words, lib.core]]
  probe: core.f()
  expect: later(orig)
