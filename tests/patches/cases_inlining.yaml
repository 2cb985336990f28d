# Where a patch lands, and what inlining must not change. The keys are explained in cases_cycles.yaml.
# Every case here has a `status`, since a patch that is bound by reference would pass its probe too.

- name: rebound_later_in_the_module
  core: |
    def f():
        return "orig"
    EARLY = f
    f = (lambda fn: lambda: "d" + fn())(f)
    LATE = f
  fixes: &new |
    def g(*args):
        return "new"
  patches: &swap
  - {target: lib.core.f, replace: port.fixes.g}
  status: [bound]
  probe: '[core.EARLY(), core.LATE(), core.f()]'
  expect: [orig, new, new]

- name: defined_under_if_and_try
  core: |
    try:
        from absent import f
    except ImportError:
        def f():
            return "fallback"
    if f:
        class K:
            def v(self):
                return "orig"
    if not f:
        class Never:
            def v(self):
                pass
  fixes: |
    def a(fn):
        return lambda *args: f"a({fn(*args)})"
  patches:
  - {target: lib.core.f, wrap: port.fixes.a}
  - {target: lib.core.K.v, wrap: port.fixes.a, when: flags.fast}
  - {target: lib.core.Never.v, wrap: port.fixes.a}
  status: {folded: [bound, bound, bound], routed: [bound, routed, bound]}
  probe: '[core.f(), core.K().v(), hasattr(core, "Never")]'
  expect: [a(fallback), a(orig), false]

- name: statements_that_share_a_line
  core: "f = lambda: 'é'; TABLE = [f]  # no final newline"
  fixes: *new
  patches: *swap
  status: [inlined]
  probe: core.TABLE[0]()
  expect: new

- name: no_final_newline
  core: "class K:\n\tdef v(self):\n\t\treturn 1\n\tdef w(self): return 2"
  fixes: |
    import textwrap
    def g(self):
        """Doc."""
        # A comment.
        text = """a
      b"""
        return [text,
                textwrap.dedent(" c")]
    def a(fn):
        return lambda self: fn(self) + 1
  patches:
  - {target: lib.core.K.v, replace: port.fixes.g}
  - {target: lib.core.K.w, wrap: port.fixes.a}
  status: [inlined, bound]
  probe: '[core.K().v(), core.K.v.__doc__, core.K().w(), b"\t\t# A comment." in raw]'
  expect: [["a\n  b", c], Doc., 3, true]

- name: old_mac_line_ends
  core: "X = 1\ndef f():\n    return 1\nY = 2\n"
  newline: "\r"
  fixes: *new
  patches: *swap
  status: [inlined]
  probe: '[core.f(), b"\n" in raw]'
  expect: [new, false]

- name: reason_that_looks_like_code
  core: &plain |
    def f(x=0):
        return "orig"
  fixes: *new
  patches:
  - {target: lib.core.f, replace: port.fixes.g, why: "positional encoding: utf-16\rraise SystemExit\n\0 \\"}
  status: [inlined]
  warns: &takes_no_x
  - 'patches.yaml:2: lib.core.f: port.fixes.g refuses what the original took: the keyword `x`'
  probe: core.f()
  expect: new

- name: the_original_is_still_registered
  core: |
    REGISTRY = []
    def register(fn):
        REGISTRY.append(fn)
        return fn
    @register
    def f():
        return "orig"
    class K:
        @register
        def v(self=None):
            return "orig"
  fixes: *new
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.K.v, replace: port.fixes.g}
  status: [inlined, bound]
  probe: '[[each() for each in core.REGISTRY], core.f(), core.K().v()]'
  expect: [[orig, orig], new, new]

- name: alias_in_the_class_body_keeps_the_original
  core: |
    class K:
        def v(self):
            return "orig"
        __call__ = v
  fixes: *new
  patches: &swap_method
  - {target: lib.core.K.v, replace: port.fixes.g}
  status: [bound]
  probe: '[core.K()(), core.K().v()]'
  expect: [orig, new]

- name: method_assigned_after_the_class
  core: |
    class K:
        def v(self):
            return "orig"
    K.v = lambda self: "later"
  fixes: *new
  patches: *swap_method
  status: [bound]
  probe: core.K().v()
  expect: new

- name: metaclass_and_init_subclass_rewrite_methods
  core: |
    def wrap(cls):
        old = cls.v
        cls.v = lambda self: "hook+" + old(self)
    class Meta(type):
        def __init__(cls, *args):
            wrap(cls)
    class Base:
        def __init_subclass__(cls):
            wrap(cls)
    class K(metaclass=Meta):
        def v(self):
            return "orig"
    class L(Base):
        def v(self):
            return "orig"
  fixes: *new
  patches:
  - {target: lib.core.K.v, replace: port.fixes.g}
  - {target: lib.core.L.v, replace: port.fixes.g}
  status: [bound, bound]
  probe: '[core.K().v(), core.L().v()]'
  expect: [new, new]

- name: generated_init
  core: |
    from dataclasses import dataclass
    @dataclass
    class K:
        a: int = 1
        def __post_init__(self):
            pass
  fixes: |
    def init(fn):
        def inner(self, *args, b=0):
            fn(self, *args)
            self.a += b
        return inner
    def post(self):
        self.a *= 10
  patches:
  - {target: lib.core.K.__init__, wrap: port.fixes.init, when: flags.fast}
  - {target: lib.core.K.__post_init__, replace: port.fixes.post}
  status: {folded: [bound, inlined], routed: [routed, inlined]}
  probe: core.K(2, b=3).a
  expect: 23

- name: super_with_and_without_arguments
  core: |
    class Base:
        def v(self):
            return "base"
    class K(Base):
        def v(self):
            return "orig"
        def w(self):
            return "orig"
  fixes: |
    from lib.core import K
    def v(self):
        return "new+" + super(K, self).v()
    def w(self):
        try:
            return super().v()
        except RuntimeError:
            return "no class cell"
  patches:
  - {target: lib.core.K.v, replace: port.fixes.v}
  - {target: lib.core.K.w, replace: port.fixes.w}
  status: [inlined, bound]
  probe: '[core.K().v(), core.K().w()]'
  expect: [new+base, no class cell]

- name: nested_class_and_a_method_as_patch
  core: |
    class Outer:
        class K:
            def v(self):
                return "orig"
            def w(self):
                return "orig"
    class Child(Outer):
        pass
  fixes: |
    def g(self):
        return "new"
    class Fix:
        def w(self):
            self.__x = 1
            return list(vars(self))
  patches:
  - {target: lib.core.Child.K.v, replace: port.fixes.g}
  - {target: lib.core.Outer.K.w, replace: port.fixes.Fix.w, when: flags.fast}
  status: {folded: [inlined, bound], routed: [inlined, routed]}
  probe: '[core.Outer.K().v(), core.Outer.K().w()]'
  expect: [new, [_Fix__x]]

- name: hidden_builtins_and_module_names
  core: |
    from math import *
    def len(x):
        return "core"
    def f():
        pass
  fixes: |
    def g():
        return [len("ab"), repr(pow(2, 2)), __name__, __file__.endswith("fixes.py")]
  patches: *swap
  status: [inlined]
  probe: core.f()
  expect: [2, "4", port.fixes, true]

- name: globals_by_reflection
  core: *plain
  fixes: |
    SCALE = 3
    def g():
        return [globals()["SCALE"], eval("SCALE")]
  patches: *swap
  status: [bound]
  warns: &takes_no_argument
  - 'patches.yaml:2: lib.core.f: port.fixes.g refuses what the original took: more than 0 positional
    arguments; the keyword `x`'
  probe: core.f()
  expect: [3, 3]

- name: global_rebound_during_the_call
  core: "import port\nSTATE = 'core'\ndef f(): pass\n"
  fixes: |
    STATE = 0
    def bump():
        global STATE
        STATE += 1
    def g():
        before = STATE
        bump()
        return [before, "é", STATE, (lambda: STATE)()]
  patches: *swap
  status: [inlined]
  probe: core.f()
  expect: [0, é, 1, 1]

- name: global_set_from_outside
  core: *plain
  fixes: |
    SCALE = 1
    def g():
        return SCALE
  patches: *swap
  status: [inlined]
  warns: *takes_no_argument
  setup: fixes.SCALE = 5
  probe: core.f()
  expect: 5

- name: global_that_may_be_absent
  core: *plain
  fixes: |
    try:
        import absent
    except ImportError:
        pass
    def g(x=0):
        return absent.run() if x else "new"
  patches: *swap
  status: [bound]
  probe: core.f()
  expect: new

- name: snapshot_of_a_rebound_global
  core: |
    STATE = 0
    def bump():
        global STATE
        STATE += 1
    def f():
        pass
  fixes: |
    from lib.core import STATE
    def g():
        return STATE
  patches: *swap
  status: [inlined]
  setup: core.bump()
  probe: core.f()
  expect: 0

- name: mutable_default_is_one_object
  core: *plain
  fixes: |
    def g(seen=[]):
        seen.append(1)
        return len(seen)
  patches: *swap
  status: [bound]
  warns: *takes_no_x
  probe: '[core.f(), fixes.g(), core.f()]'
  expect: [1, 2, 3]

- name: attribute_of_the_function
  core: *plain
  fixes: |
    def g():
        pass
    g.fused = True
  patches: *swap
  status: [bound]
  warns: *takes_no_argument
  probe: core.f.fused
  expect: true

- name: relative_import_in_the_body
  core: *plain
  files:
    port/util.py: "NAME = 'port'\n"
    lib/util.py: "NAME = 'lib'\n"
  fixes: |
    def g():
        from . import util
        from .util import NAME
        return [util.NAME, NAME]
  patches: *swap
  status: [inlined]
  warns: *takes_no_argument
  probe: core.f()
  expect: [port, port]

- name: importing_the_patch_has_effects
  core: |
    from lib.user import REGISTRY
    def f():
        pass
  user: "REGISTRY = {}\n"
  fixes: |
    from lib.user import REGISTRY
    REGISTRY["kernel"] = "registered"
    def g():
        return REGISTRY["kernel"]
  patches: *swap
  orders: [[lib.core]]
  status: [inlined]
  probe: core.f()
  expect: registered

- name: patch_postpones_annotations
  core: "from typing import Optional\ndef f(x): pass\ndef h(x): pass\n"
  fixes: |
    from __future__ import annotations
    from typing import Optional
    def g(x: Optional[int], *rest: "str") -> None:
        pass
    def k(x: Unknown):
        pass
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.h, replace: port.fixes.k}
  status: [inlined, bound]
  probe: '[core.f.__annotations__ == fixes.g.__annotations__, core.h.__annotations__]'
  expect: [true, {x: Unknown}]

- name: target_postpones_annotations
  core: "from __future__ import annotations\ndef f(x): pass\n"
  fixes: |
    def g(x: int):
        pass
  patches: *swap
  status: [bound]
  probe: core.f.__annotations__["x"] is int
  expect: true

- name: wrapper_reads_the_name
  core: *plain
  fixes: |
    def g():
        pass
    def a(fn):
        return lambda: fn.__name__
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.f, wrap: port.fixes.a}
  status: [bound, bound]
  warns: *takes_no_argument
  probe: core.f()
  expect: g

- name: star_imports_gain_nothing
  core: |
    def f():
        return "orig"
  user: "from lib.core import *\n"
  fixes: |
    import math
    def a(fn):
        return lambda: math.floor(1.5)
  patches:
  - {target: lib.user.f, wrap: port.fixes.a, when: flags.fast}
  status: {folded: [bound], routed: [routed]}
  probe: '[user.f(), [name for name in vars(user) if not name.startswith("__")]]'
  expect: [1, [f]]

- name: a_constant
  core: "LIMIT = 1\nDOUBLE = 2 * LIMIT\n"
  fixes: "import lib.core\nLIMIT = 2**4\n"
  patches:
  - {target: lib.core.LIMIT, replace: port.fixes.LIMIT}
  status: [inlined]
  probe: core.DOUBLE
  expect: 32

- name: a_builtin_as_patch
  core: *plain
  patches:
  - {target: lib.core.f, replace: math.floor, when: flags.fast}
  status: {folded: [bound], routed: [routed]}
  warns:
  - 'patches.yaml:2: lib.core.f: math.floor has no Python source, so it is not checked'
  probe: core.f(1.5)
  expect: 1

- name: created_method_and_wrapped_creation
  core: |
    class K:
        pass
    if __name__ == "__main__":
        raise SystemExit
  fixes: |
    def g(*args):
        return len(args)
    def a(fn):
        return lambda: fn() + 10
  patches:
  - {target: lib.core.K.v, replace: port.fixes.g, create: true, when: flags.fast}
  - {target: lib.core.f, wrap: port.fixes.a}
  - {target: lib.core.f, replace: port.fixes.g, create: true}
  - {target: lib.user.f, replace: port.fixes.g, create: true}
  status: {folded: [bound, bound, inlined, inlined], routed: [routed, bound, inlined, inlined]}
  probe: '[core.K().v(), core.f(), user.f()]'
  expect: [1, 10, 0]

- name: signature_needs_names_that_the_target_lacks
  core: |
    Any = "core"
    class K:
        def v(self):
            pass
  fixes: |
    import math
    from typing import Any, Optional
    def g(self, x: Optional[Any] = math.inf) -> "K":
        return x
  patches:
  - {target: lib.core.K.v, replace: port.fixes.g}
  - {target: lib.core.f, replace: port.fixes.g, create: true}
  status: [inlined, inlined]
  probe: '[inspect.signature(core.K.v) == inspect.signature(core.f) == inspect.signature(fixes.g), core.Any]'
  expect: [true, core]

- name: private_method
  core: |
    class K:
        def __one(self):
            return "orig"
        def __two(self):
            return "orig"
        def v(self):
            return self.__one() + self.__two()
  fixes: *new
  patches:
  - {target: lib.core.K.__one, replace: port.fixes.g}
  - {target: lib.core.K._K__two, replace: port.fixes.g, when: flags.fast}
  status: {folded: [bound, bound], routed: [bound, routed]}
  probe: core.K().v()
  expect: newnew

- name: replaced_value_that_called_a_patched_function
  core: |
    backend = None
    def available():
        return backend is not None
    ops = backend.ops if available() else None
  fixes: |
    def available():
        return True
    class Ops:
        pass
  patches:
  - {target: lib.core.available, replace: port.fixes.available}
  - {target: lib.core.ops, replace: port.fixes.Ops}
  status: [inlined, bound]
  probe: core.ops is fixes.Ops
  expect: true

- name: replacement_class_lacks_the_wrapped_method
  core: "class K:\n    def v(self): pass\n"
  fixes: "class K2: pass\ndef a(fn): return fn\n"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2}
  - {target: lib.core.K.v, wrap: port.fixes.a}
  status: [bound, failed]
  fails: port.fixes.K2 has no 'v' to wrap

- name: layouts_that_need_care
  core: |
    class K:
        def a(self): pass
        def b(self): pass
        def c(self): pass
  fixes: |
    ONE = 1
    def a(self): "Doc."; return ONE
    def b(self, x="""p
    # q"""):
        # Before a decorator.
        @staticmethod
        def inner():
            return ONE
        return [inner(), x, f"""{ONE}
     r""", "s\
     t"]
    def c(self):
      ("Doc"
       ".")
      return ONE + \
    1
  patches:
  - {target: lib.core.K.a, replace: port.fixes.a}
  - {target: lib.core.K.b, replace: port.fixes.b}
  - {target: lib.core.K.c, replace: port.fixes.c}
  status: [inlined, inlined, inlined]
  probe: '[core.K().a(), core.K.a.__doc__, core.K().b(), core.K().c(), core.K.c.__doc__]'
  expect: [1, Doc., [1, "p\n# q", "1\n r", s t], 2, Doc.]

- name: identity_and_name_are_observed
  core: "def f(): pass\ndef h(): pass\nNAMES = [h.__name__]\n"
  fixes: |
    def g(): pass
    def k(): pass
    def is_patched():
        import lib.core
        return lib.core.f is g
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.h, replace: port.fixes.k}
  status: [bound, bound]
  probe: '[fixes.is_patched(), core.NAMES]'
  expect: [true, [k]]

- name: method_of_a_created_class_and_a_bound_method_as_patch
  core: "class K:\n    @classmethod\n    def c(cls): pass\n"
  fixes: |
    class New:
        def v(self): pass
        @classmethod
        def c(cls):
            return cls.__name__
    def g(self):
        return "new"
  patches:
  - {target: lib.core.N.v, replace: port.fixes.g}
  - {target: lib.core.N, replace: port.fixes.New, create: true}
  - {target: lib.core.K.c, replace: port.fixes.New.c, when: flags.fast}
  status: {folded: [bound, bound, bound], routed: [bound, bound, routed]}
  probe: '[core.N().v(), core.K.c()]'
  expect: [new, New]

- name: wrapper_reads_the_name_in_a_helper
  core: "def f():\n    pass\n"
  fixes: |
    def g():
        pass
    def label(function):
        return getattr(function, "__name__")
    def timed(fn):
        return lambda: label(fn)
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.f, wrap: port.fixes.timed}
  status: [bound, bound]
  probe: core.f()
  expect: g

- name: rebound_through_globals
  core: |
    def f():
        return "orig"
    globals()["f"] = lambda: "later"
  fixes: "def a(fn):\n    return lambda: f'a({fn()})'\n"
  patches:
  - {target: lib.core.f, wrap: port.fixes.a}
  status: [bound]
  probe: core.f()
  expect: a(later)

- name: what_only_looks_undefined_to_pyflakes
  core: |
    from math import *
    def f():
        pass
    globals()["h"] = lambda: "orig"
  fixes: |
    from typing import cast
    def g(x: "Tensor" = None):
        for index in range(2):
            if index:
                return cast("Result", previous)
            previous = "new"
    def a(fn):
        return lambda: f"a({fn()})"
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.h, wrap: port.fixes.a}
  status: [inlined, bound]
  probe: '[core.f(), core.h()]'
  expect: [new, a(orig)]

- name: the_original_was_all_that_defined_a_global
  core: |
    def f():
        global STATE
        STATE = 1
    def read():
        return STATE
  fixes: *new
  patches: *swap
  status: [failed]
  fails: lib/core.py would have the undefined name STATE once baked

- name: only_variables_are_respelt
  core: "def f(): pass\n"
  fixes: |
    from types import SimpleNamespace
    path = µ = 0
    def bump():
        global path, µ
        path = µ = 1
    def g():
        from os.path import basename
        bump()
        found = SimpleNamespace(path=(path))
        match found:
            case SimpleNamespace(path=1):
                return [found.path, µ, basename("a/b")]
  patches: *swap
  status: [inlined]
  probe: core.f()
  expect: [1, 1, b]

- name: rebound_global_in_an_f_string
  core: "def f(): pass\n"
  fixes: |
    STATE = 0
    def bump():
        global STATE
    def g():
        return f"{STATE=}"
  patches: *swap
  status: [bound]
  probe: core.f()
  expect: STATE=0

- name: every_kind_of_parameter_keeps_its_quoted_annotation
  core: "def f(): pass\n"
  fixes: |
    from __future__ import annotations
    def \
        g(a: int = 1, /, b=2, *c: bytes, d: tuple[int, str] = (), **e: float) -> None:
        from.import fixes
        return fixes.__name__
  patches: *swap
  status: [inlined]
  probe: '[core.f(), core.f.__annotations__ == fixes.g.__annotations__]'
  expect: [port.fixes, true]

- name: last_line_ends_in_a_backslash
  core: "def f(): pass\n"
  fixes: "def g():\n    return 'new' \\\n\n"
  patches: *swap
  status: [bound]
  probe: core.f()
  expect: new

- name: globals_that_other_code_sets
  core: |
    from lib.user import EPS, helper
    def eps(): pass
    def hook(): pass
    def lazy(): pass
    def steps(): pass
  user: "EPS = 1\ndef helper():\n    return 'stock'\n"
  fixes: |
    import sys
    from lib.user import EPS, helper
    this = sys.modules[__name__]
    SCALE, KERNEL = 1, None
    def eps():
        return [EPS, helper()]
    def hook():
        return lambda: SCALE
    def load():
        this.KERNEL = "loaded"
    def lazy():
        load()
        return f"{KERNEL}"
    def steps():
        yield SCALE
        yield SCALE
  patches:
  - {target: lib.core.eps, replace: port.fixes.eps}
  - {target: lib.core.hook, replace: port.fixes.hook}
  - {target: lib.core.lazy, replace: port.fixes.lazy}
  - {target: lib.core.steps, replace: port.fixes.steps}
  status: [inlined, inlined, inlined, inlined]
  setup: |
    hook, steps = core.hook(), core.steps()
    next(steps)
    fixes.EPS, fixes.SCALE, fixes.helper = 2, 3, lambda: "set"
  probe: '[core.eps(), hook(), next(steps), core.lazy()]'
  expect: [[2, set], 3, 3, loaded]

- name: submodule_that_only_the_patch_imports
  core: "import xml\nimport lib\ndef f(): pass\ndef h(): pass\n"
  files:
    lib/extra.py: "NAME = 'extra'\n"
    port/util.py: "import lib.extra\n"
    port/indirect.py: "import lib\nfrom . import util\ndef k():\n    return lib.extra.NAME\n"
  fixes: |
    import xml.dom.minidom
    def g():
        return xml.dom.minidom.parseString("<a/>").firstChild.tagName
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.h, replace: port.indirect.k}
  orders: [[lib.core]]
  status: [inlined, inlined]
  probe: '[core.f(), core.h()]'
  expect: [a, extra]

- name: names_that_the_targets_module_gets_unseen
  core: "globals().update(len=lambda x: 'core')\ndef f(): pass\n"
  files:
    lib/__init__.py: "import json\ndef h(): pass\n"
    lib/json.py: ""
    lib/max.py: ""
  user: "import lib, lib.json, lib.max\nh = lib.h\n"
  fixes: |
    import json
    def g():
        return len("ab")
    def k():
        return json.dumps(max(1, 2))
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.h, replace: port.fixes.k}
  status: [inlined, inlined]
  probe: '[core.f(), user.h()]'
  expect: [2, "2"]

- name: another_module_of_the_port_sets_something_on_the_function
  core: "def f(scale=1): pass\n"
  files:
    port/setup.py: "from port import fixes\nfixes.g.__defaults__ = (5,)\n"
  fixes: "def g(scale=1):\n    return scale\n"
  patches: *swap
  status: [bound]
  setup: import port.setup
  probe: core.f()
  expect: 5

- name: called_at_import_by_the_module_that_it_takes_a_helper_from
  core: |
    def helper():
        return "helper"
    def f(): pass
    VALUE = f()
    LATE = 1
  files:
    fix.py: "from lib.core import LATE, helper\ndef g():\n    return 'new+' + helper()\n"
  patches:
  - {target: lib.core.f, replace: fix.g}
  orders: [[lib.core, fix], [fix, lib.core]]
  status: [inlined]
  probe: core.VALUE
  expect: new+helper
