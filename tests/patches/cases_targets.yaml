# Table entries, importers' names and functions written in C. The keys are explained in cases_cycles.yaml.

- name: entries_replaced_wrapped_and_created
  core: &table |
    def plain(x):
        return "orig"
    TABLE = {"a": plain, "b": plain, ("c", 1): {2: plain}, "size": 1}
    COPY = dict(TABLE)
  fixes: &patches |
    SIZE = 8
    def g(x):
        return "new"
    def a(fn):
        return lambda x: f"a({fn(x)})"
  patches:
  - {target: "lib.core.TABLE['a']", replace: port.fixes.g}
  - {target: 'lib.core.TABLE["b"]', wrap: port.fixes.a}
  - {target: "lib.core.TABLE['c', 1][2]", wrap: port.fixes.a}
  - {target: "lib.core.TABLE['a b']", replace: port.fixes.g, create: true}
  - {target: "lib.core.TABLE['size']", replace: port.fixes.SIZE}
  status: [bound, bound, bound, bound, bound]
  probe: '[[core.TABLE[key](1) for key in ("a", "b", "a b")], core.TABLE["c", 1][2](1), core.plain(1), core.TABLE["size"],
    core.COPY["a"](1)]'
  expect: [[new, a(orig), new], a(orig), orig, 8, new]
  monkey_patch_gives: [[new, a(orig), new], a(orig), orig, 8, orig]

- name: entry_is_patched_after_its_last_writer
  core: |
    TABLE = {"a": None}
    def register(name):
        def add(function):
            TABLE[name] = function
            return function
        return add
    @register("a")
    def first(x):
        return "first"
    class K:
        RULES = {"r": None}
    K.RULES.update(r=first)
  user: "from lib.core import TABLE as ALIAS\n"
  fixes: *patches
  patches:
  - {target: "lib.user.ALIAS['a']", replace: port.fixes.g}
  - {target: "lib.core.K.RULES['r']", replace: port.fixes.g}
  probe: '[core.TABLE["a"](1), core.K.RULES["r"](1), core.first(1)]'
  expect: [new, new, first]

- name: entry_that_another_module_registers
  core: |
    TABLE = {}
    def register(function):
        TABLE[function.__name__] = function
        return function
  user: |
    from lib.core import register
    @register
    def late(x):
        return "orig"
  fixes: *patches
  patches:
  - {target: "lib.core.TABLE['late']", replace: port.fixes.g}
  probe: '[core.TABLE["late"](1), user.late(1)]'
  expect: [new, orig]

- name: misspelt_key
  core: "class Lazy(dict): pass\nCLASSES = {'silu': int}\nTABLE = Lazy(CLASSES)\n"
  fixes: *patches
  patches:
  - {target: "lib.core.TABLE['sliu']", replace: port.fixes.g}
  fails: "lib.core.TABLE has no entry ['sliu']. Did you mean 'silu'?"

- name: computed_keys
  core: "TABLE = {name.lower(): None for name in 'AB'}\n"
  fixes: *patches
  patches:
  - {target: "lib.core.TABLE['a']", replace: port.fixes.g}
  warns:
  - "patches.yaml:2: lib.core.TABLE['a']: the source does not show that it exists, so it is not checked"
  probe: core.TABLE["a"](1)
  expect: new

- name: table_that_cannot_be_changed
  core: "from types import MappingProxyType\nTABLE = MappingProxyType({'a': None})\n"
  fixes: *patches
  patches:
  - {target: "lib.core.TABLE['a']", replace: port.fixes.g}
  fails: the entries of lib.core.TABLE cannot be assigned

- name: entry_that_a_copy_of_the_table_may_save
  core: *table
  fixes: |
    from lib.core import TABLE
    OLD = dict(TABLE)
    def g(x):
        return OLD["a"](x)
  patches:
  - {target: "lib.core.TABLE['a']", replace: port.fixes.g}
  fails: "port/fixes.py:2 may save it in a way that cannot be followed. Save it as `old = TABLE['a']`."

- name: one_importer_alone
  core: &function "def f(x):\n    return 'orig'\n"
  user: &importer |
    from lib.core import f
    def run():
        return f(1)
  fixes: |
    import lib.core, lib.user
    from lib.user import f as old
    def g(x):
        return "+".join(["new", old(x), lib.core.f(x)])
    def a(fn):
        return lambda x: f"a({fn(x)})"
    lib.user.f = g
  patches:
  - {target: lib.user.f, replace: port.fixes.g, local: true, when: flags.fast}
  - {target: lib.user.f, wrap: port.fixes.a, local: true}
  probe: '[core.f(1), user.run()]'
  expect: [orig, a(new+orig+orig)]

- name: importer_by_star_wraps_the_patched_definition
  core: *function
  user: "from lib.core import *\nTABLE = [f]\n"
  fixes: *patches
  patches:
  - {target: lib.user.f, wrap: port.fixes.a, local: true}
  - {target: lib.core.f, replace: port.fixes.g}
  probe: '[core.f(1), user.TABLE[0](1)]'
  expect: [new, a(new)]
  monkey_patch_gives: [new, orig]

- name: importers_class_is_subclassed_in_a_cycle
  core: "class K:\n    def v(self):\n        return 'orig'\n"
  user: "from lib.core import K\nclass U(K): pass\n"
  fixes: |
    from lib.user import K
    class K2(K):
        def v(self):
            return "new+" + super().v()
  patches:
  - {target: lib.user.K, replace: port.fixes.K2, local: true}
  probe: '[core.K().v(), user.U().v()]'
  expect: [orig, new+orig]
  monkey_patch_gives: [orig, orig]

- name: inlined_patch_does_not_take_the_importers_name
  core: "import math\ndef f(x): pass\n"
  fixes: |
    import math
    class Fake:
        pi = 3
    def g(x):
        return round(math.pi, 1)
  patches:
  - {target: lib.core.math, replace: port.fixes.Fake, local: true}
  - {target: lib.core.f, replace: port.fixes.g}
  probe: '[core.math.pi, core.f(1)]'
  expect: [3, 3.1]

- name: local_method
  core: "class K:\n    def v(self): pass\n"
  fixes: *patches
  patches:
  - {target: lib.core.K.v, replace: port.fixes.g, local: true}
  fails: lib.core.K is no module, and all its users share it. Remove `local`.

- name: local_at_the_definition
  core: *function
  fixes: *patches
  patches:
  - {target: lib.core.f, replace: port.fixes.g, local: true}
  warns:
  - 'patches.yaml:2: lib.core.f: lib.core defines it, so its importers get the patch too, although it is `local`'
  probe: core.f(1)
  expect: new

- name: c_functions_are_patched_in_the_module_that_exposes_them
  core: "from math import floor\nfrom _operator import *\nTABLE = [floor, neg]\n"
  user: "from lib.core import floor\n"
  fixes: |
    import lib.core
    old = lib.core.neg
    def g(x):
        return f"new({old(x)})"
    def a(fn):
        return lambda x: f"a({fn(x)})"
  patches:
  - {target: lib.user.floor, wrap: port.fixes.a, when: flags.fast}
  - {target: lib.core.neg, replace: port.fixes.g, when: flags.fast}
  probe: '[user.floor(1.5), [each(1) for each in core.TABLE], sys.modules["math"].floor(1.5)]'
  expect: [a(1), [a(1), new(-1)], 1]
  monkey_patch_gives: [a(1), [1, -1], 1]

- name: c_function_that_a_loop_exposes
  core: &exposing |
    from typing import TYPE_CHECKING
    import math
    if TYPE_CHECKING:
        from lib._C import *
    else:
        try:
            from lib._C import *
        except ImportError:
            pass
    for name in ("floor", "ceil"):
        globals()[name] = getattr(math, name)
    # As torch adds docstrings, which works on no other function.
    assert type(floor) is type(len)
  files: &extension
    lib/_C.so: ""
    lib/_C.pyi: "def floor(x): ...\ndef ceil(x): ...\n"
  fixes: *patches
  patches:
  - {target: lib.core.floor, wrap: port.fixes.a, when: flags.fast}
  - {target: lib.core.ceil, wrap: port.fixes.a, when: flags.debug}
  probe: '[core.floor(1.5), core.ceil(1.5)]'
  expect: [a(1), 2]

- name: misspelt_c_function
  core: *exposing
  files: *extension
  fixes: *patches
  patches:
  - {target: lib.core.flor, wrap: port.fixes.a}
  fails: lib.core has no attribute 'flor'. Did you mean 'floor'?
