# What a target's name means in a patch's module. The keys are explained in cases_cycles.yaml.

- name: unchanged_import_means_the_patch
  core: &pair |
    def f():
        return "orig"
    def h():
        return "h"
  fixes: &sibling |
    from lib.core import f
    def g():
        return "new"
    def k():
        return "k+" + f()
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - &other {target: lib.core.h, replace: port.fixes.k}
  warns:
  - 'patches.yaml:2: lib.core.f: port/fixes.py:5 reads `f`, which means the patch there, though plain assignment
    would leave it the original. Say which is meant with `imported: patch` or `imported: original`, or set
    variant.patcher.'
  probe: '[core.h(), fixes.k(), fixes.f is core.f]'
  expect: [k+new, k+new, true]

- name: record_says_the_original
  core: *pair
  fixes: *sibling
  patches:
  - {target: lib.core.f, replace: port.fixes.g, imported: original, when: flags.fast}
  - *other
  probe: '[core.f(), core.h()]'
  expect: [new, k+orig]

- name: unchanged_import_is_the_original_until_its_module_is_imported
  core: *pair
  fixes: |
    from lib.core import f
    old = f
    def read():
        return f()
    AT_IMPORT = read()
    def g(default=f):
        return "+".join(["new", old(), default()])
  patches:
  - {target: lib.core.f, replace: port.fixes.g, imported: patch, when: flags.fast}
  probe: '[core.f(), fixes.AT_IMPORT, fixes.read()]'
  expect: [new+orig+orig, orig, new+orig+orig]

- name: unchanged_import_under_try_or_by_star
  core: *pair
  files:
    port/starred.py: |
      from lib.core import *
      old = h
      def k():
          return "k+" + old()
      def read():
          return h()
  fixes: |
    try:
        from lib.core import f
    except ImportError:
        f = None
    from . import starred
    old = f
    def g():
        return "new+" + old()
    def read():
        return f()
  patches:
  - {target: lib.core.f, replace: port.fixes.g, imported: patch}
  - {target: lib.core.h, replace: port.starred.k, imported: patch}
  probe: '[fixes.read(), fixes.starred.read()]'
  expect: [new+orig, k+h]

- name: replacement_calls_the_unchanged_name_through_a_function
  core: *pair
  fixes: |
    from lib.core import f
    def run(function):
        return function()
    def inner():
        return run(f)
    def g():
        return "new+" + inner()
    def local(f):
        return f()
  patches: &swap
  - {target: lib.core.f, replace: port.fixes.g}
  probe: core.f()
  expect: new+orig

- name: other_code_reads_the_name_that_the_replacement_calls
  core: *pair
  fixes: |
    from lib.core import f
    def g():
        return "new+" + f()
    def k():
        return "k+" + f()
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - *other
  warns:
  - 'patches.yaml:2: lib.core.f: port.fixes.g calls `f` at port/fixes.py:3, so that module''s `f` means the
    original, also for its line 5. Import the original under another name, or set `imported: original` if that
    is meant.'
  probe: '[core.f(), core.h()]'
  expect: [new+orig, k+orig]

- name: record_says_that_the_replacement_recurses
  core: "def f(n):\n    return 'orig'\n"
  fixes: |
    from lib.core import f
    def g(n):
        return "g" + f(n - 1) if n else ""
  patches:
  - {target: lib.core.f, replace: port.fixes.g, imported: patch}
  probe: core.f(3)
  expect: ggg

- name: base_class_is_the_original_and_a_test_of_type_sees_the_patch
  core: |
    class K:
        def __init__(self):
            self.steps = ["orig"]
  fixes: |
    from lib.core import K
    class K2(K):
        def __init__(self):
            super(K, self).__init__()
            self.steps.append(isinstance(self, K))
    def make():
        return K()
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, imported: patch, when: flags.fast}
  probe: '[fixes.make().steps, fixes.K2.__mro__[1].__module__]'
  expect: [[orig, true], lib.core]

- name: replacement_class_calls_its_base_by_name
  core: |
    class K:
        def v(self):
            return "orig"
  fixes: |
    from lib.core import K
    class K2(K):
        def v(self):
            return "new+" + K.v(self)
  patches:
  - {target: lib.core.K, replace: port.fixes.K2}
  probe: core.K().v()
  expect: new+orig

- name: module_defines_its_patch_under_the_imported_name
  core: *pair
  fixes: |
    from lib.core import f
    old = f
    def f():
        return "new+" + old()
  patches:
  - {target: lib.core.f, replace: port.fixes.f}
  probe: '[core.f(), fixes.f()]'
  expect: [new+orig, new+orig]

- name: helper_module_has_saved_the_original
  core: *pair
  files:
    port/stock.py: |
      import lib.core
      from lib.core import f as stock_f
      stock_h = lib.core.h
      def run_f():
          return stock_f()
      def run_h():
          return stock_h()
  fixes: |
    from . import stock
    from .stock import run_f
    def g():
        return "new+" + run_f()
    def k():
        return "k+" + stock.run_h()
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - *other
  probe: '[core.f(), core.h()]'
  expect: [new+orig, k+h]

- name: helper_module_calls_the_unchanged_name
  core: *pair
  files: &calls_back
    port/stock.py: "from lib.core import f\ndef run():\n    return f()\n"
  fixes: &through_helper "from .stock import run\ndef g():\n    return 'new+' + run()\n"
  patches: *swap
  warns:
  - 'patches.yaml:2: lib.core.f: port.fixes.g calls `f` at port/stock.py:3, where it means the patch, so the call
    may never end. Say which is meant with `imported: patch` or `imported: original`, or set variant.patcher.'
  probe: sys.modules["port.stock"].f is core.f
  expect: true

- name: record_speaks_for_a_helper_module
  core: *pair
  files: *calls_back
  fixes: *through_helper
  patches:
  - {target: lib.core.f, replace: port.fixes.g, imported: original}
  probe: core.f()
  expect: new+orig

- name: records_that_disagree
  core: *pair
  fixes: "from lib.core import f\ndef g(): pass\ndef a(fn): return fn\n"
  patches:
  - {target: lib.core.f, replace: port.fixes.g, imported: original}
  - {target: lib.core.f, wrap: port.fixes.a, imported: patch}
  fails: disagree on what it means in port/fixes.py

- name: one_patch_under_two_names
  core: *pair
  user: "from lib.core import f\n"
  fixes: |
    import lib.core, lib.user
    def g():
        return "new"
    def a(fn):
        return lambda: f"a({fn()})"
    lib.core.f = g
    lib.user.f = g
  patches:
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.user.f, replace: port.fixes.g}
  - {target: lib.core.f, wrap: port.fixes.a}
  status: [inlined, inlined, bound]
  probe: '[core.f(), user.f()]'
  expect: [a(new), a(new)]

- name: original_saved_on_its_class
  core: &method |
    class K:
        def m(self):
            return "orig"
  fixes: &saves_on_class |
    from lib.core import K
    def m(self):
        return f"new({self.old_m()})"
    K.old_m = K.m
    K.m = m
  patches:
  - {target: lib.core.K.old_m, replace: lib.core.K.m, create: true}
  - {target: lib.core.K.m, replace: port.fixes.m, when: flags.fast}
  probe: '[core.K().m(), core.K().old_m()]'
  expect: [new(orig), orig]

- name: original_saved_on_its_class_with_no_record
  core: *method
  fixes: *saves_on_class
  patches:
  - {target: lib.core.K.m, replace: port.fixes.m}
  orders: [[lib.core], [port.fixes, lib.core]]
  probe: core.K().m()
  expect: new(orig)

- name: new_name_means_what_is_there_at_its_place_in_the_list
  core: *pair
  fixes: "def g():\n    return 'new'\n"
  patches:
  - {target: lib.core.before, replace: lib.core.f, create: true}
  - {target: lib.user.before, replace: lib.core.f, create: true}
  - {target: lib.core.f, replace: port.fixes.g}
  - {target: lib.core.after, replace: lib.core.f, create: true}
  probe: '[core.before(), user.before(), core.after()]'
  expect: [orig, orig, new]

- name: replacement_that_builds_on_an_outranked_one
  core: *pair
  files:
    port/first.py: "import lib.core\ndef first():\n    return 'first'\nlib.core.f = first\n"
  fixes: |
    import lib.core, port.first
    before = lib.core.f
    def second():
        return "second+" + before()
    lib.core.f = second
  patches:
  - {target: lib.core.f, replace: port.first.first}
  - {target: lib.core.f, replace: port.fixes.second, force: true}
  fails: port/fixes.py:2 saves it after port.first.first is assigned, so port.fixes.second builds on that patch

- name: all_is_a_sum_of_lists
  core: "from .a import *\nfrom .b import *\n"
  files:
    lib/a.py: &stock "def f():\n    return 'a'\n"
    lib/b.py: |
      from . import c
      from .c import *
      __all__ = ["k"] + c.__all__
      __all__.extend(["j"])
      def f():
          return "b"
      k = j = None
    lib/c.py: "__all__ = ['h']\nh = None\n"
  fixes: &new "def g():\n    return 'new'\n"
  patches: *swap
  probe: '[core.f(), sys.modules["lib.a"].f(), sys.modules["lib.b"].f()]'
  expect: [new, new, b]

- name: all_is_filled_by_a_decorator
  core: "from .a import *\nfrom .b import *\n"
  files: &exporting
    lib/a.py: *stock
    lib/b.py: |
      __all__ = []
      def export(function):
          __all__.append(function.__name__)
          return function
      @export
      def k(): pass
      def f():
          return "b"
  fixes: *new
  patches: *swap
  fails: lib.b computes its `__all__`, so it may be lib.b.f or lib.a.f. Name the module that defines it

- name: all_is_filled_by_another_modules_decorator
  core: "from .a import *\nfrom .b import *\n"
  files:
    lib/a.py: *stock
    lib/b.py: "from .util import export\n__all__ = []\n@export\ndef f(): pass\n"
    lib/util.py: |
      import sys
      def export(function):
          sys.modules[function.__module__].__all__.append(function.__name__)
          return function
  fixes: *new
  patches: *swap
  fails: lib.b computes its `__all__`

- name: local_settles_a_computed_all
  core: "from .a import *\nfrom .b import *\n"
  files: *exporting
  fixes: *new
  patches:
  - {target: lib.core.f, replace: port.fixes.g, local: true}
  probe: '[core.f(), sys.modules["lib.a"].f(), sys.modules["lib.b"].f()]'
  expect: [new, a, b]

- name: star_import_that_may_not_run
  core: "from .a import *\nif False:\n    from .b import *\n"
  files: {lib/a.py: *stock, lib/b.py: "def f(): pass\n"}
  fixes: "def a(fn):\n    return lambda: f'a({fn()})'\n"
  patches:
  - {target: lib.core.f, wrap: port.fixes.a}
  probe: core.f()
  expect: a(a)

- name: patch_is_another_targets_original
  core: |
    import functools
    def before():
        return "before"
    @functools.cache
    def f():
        return "f"
    def plain():
        return "plain"
    def after():
        return "after"
    def follows():
        return "follows"
  user: "def other():\n    return 'other'\n"
  fixes: "def a(fn):\n    return lambda: f'a({fn()})'\ndef g():\n    return 'new'\n"
  patches:
  - {target: lib.core.f, wrap: port.fixes.a}
  - {target: lib.core.plain, replace: port.fixes.g}
  - {target: lib.core.before, replace: lib.core.f, imported: original}
  - {target: lib.core.before, wrap: port.fixes.a}
  - {target: lib.core.after, replace: lib.core.plain, imported: original, when: flags.fast}
  - {target: lib.user.other, replace: lib.core.plain, imported: original}
  - {target: lib.core.follows, replace: lib.core.f}
  probe: '[core.f(), core.before(), core.after(), user.other(), core.follows()]'
  expect: [a(f), a(f), plain, plain, a(f)]
