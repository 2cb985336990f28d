# Kinds of members, and patches that follow a flag. The keys are explained in cases_cycles.yaml.

- name: follows_the_flag_at_each_call
  modes: [routed]
  core: |
    def f(x):
        return "orig"
    class K:
        def v(self):
            return "orig"
  fixes: |
    RUNS = []
    def g(x, extra=0):
        return "new"
    def a(fn):
        RUNS.append(fn)
        return lambda x: f"a({fn(x)})"
  patches:
  - {target: lib.core.f, replace: port.fixes.g, when: flags.debug}
  - {target: lib.core.f, wrap: port.fixes.a, when: flags.fast}
  - {target: lib.core.K.v, replace: port.fixes.g, when: flags.debug}
  setup: |
    from settings import FLAGS
    method, seen = core.K().v, []
    for FLAGS.fast, FLAGS.debug in [(1, 0), (1, 1), (0, 0), (0, 1)]:
        seen += [core.f(1), method()]
  probe: '[seen, len(fixes.RUNS), str(inspect.signature(core.f))]'
  expect: [[a(orig), orig, a(new), new, orig, orig, new, new], 1, "(x, extra=0)"]

- name: import_needs_no_flags
  modes: [routed]
  files:
    settings.py: |
      from types import SimpleNamespace
      FLAGS = None
      def get():
          assert FLAGS, "not parsed yet"
          return FLAGS
  core: |
    import abc, dataclasses, functools, typing
    class K:
        A = 1
    def f():
        return "orig"
    class L(K, abc.ABC):
        pass
    @dataclasses.dataclass
    class Spec:
        module: typing.Optional[K] = K
        other: K | None = None
    VALUE = [f(), K.A, functools.wraps(f)(lambda: 0).__name__]
  fixes: |
    class K2:
        A = 2
    def g():
        return "new"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.fast}
  - {target: lib.core.f, replace: port.fixes.g, when: flags.fast}
  warns:
  - 'patches.yaml:2: lib.core.K: a subclass that is defined at import extends the unconditional class: L
    (lib/core.py:6). Decide the condition in variant.flags if that matters.'
  - 'patches.yaml:2: lib.core.K: it is used at import (lib/core.py:12), without conditional patches if the
    flags are not ready. Decide the condition in variant.flags if that matters.'
  - 'patches.yaml:5: lib.core.f: it is used at import (lib/core.py:12), without conditional patches if the
    flags are not ready. Decide the condition in variant.flags if that matters.'
  setup: |
    import settings
    settings.FLAGS = {"fast": True}
  probe: '[core.VALUE, core.L.A, core.Spec().module().A, core.f()]'
  expect: [[orig, 1, f], 1, 2, new]

- name: subclass_in_another_module_is_named
  modes: [routed]
  core: "class K:\n    A = 1\n"
  user: "from lib.core import K as Base\nclass U(Base):\n    pass\n"
  fixes: "class K2:\n    A = 2\nclass K3:\n    A = 3\n"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.fast}
  - {target: lib.core.K, replace: port.fixes.K3}
  warns:
  - 'patches.yaml:2: lib.core.K: a subclass that is defined at import extends the unconditional class: U
    (lib/user.py:2). Decide the condition in variant.flags if that matters.'
  setup: |
    class Late(core.K):
        pass
  probe: '[user.U.A, Late.A]'
  expect: [3, 2]

- name: class_that_is_off_is_as_it_was
  core: |
    import dataclasses
    class Base:
        pass
    @dataclasses.dataclass
    class K(Base):
        a: int = 1
        count = 0
        def __post_init__(self):
            super(K, self).__init__()
            K.count += 1
        @classmethod
        def make(cls):
            return cls(2)
  fixes: "class K2:\n    pass\n"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.debug}
  probe: >-
    [repr(pickle.loads(pickle.dumps(core.K()))), repr(copy.deepcopy(core.K.make())), core.K.count,
     pickle.loads(pickle.dumps(core.K)) is core.K is copy.deepcopy(core.K), core.K.__name__,
     issubclass(core.K, core.Base), inspect.isclass(core.K), isinstance(fixes.K2(), core.K),
     str(inspect.signature(core.K)), type(core.K()) == core.K]
  expect: [K(a=1), K(a=2), 2, true, K, true, true, false, "(a: int = 1) -> None", true]

- name: wrapped_method_on_a_conditional_class
  core: &family |
    class K:
        def v(self):
            return "orig"
        def w(self):
            return "w"
  fixes: |
    from lib.core import K
    class K2(K):
        def v(self):
            return "new+" + super().v()
        def own(self):
            return "own"
    def a(fn):
        return lambda self: f"a({fn(self)})"
  patches:
  - {target: lib.core.K.v, wrap: port.fixes.a}
  - {target: lib.core.K.w, wrap: port.fixes.a}
  - {target: lib.core.K.own, wrap: port.fixes.a}
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.fast}
  probe: '[core.K().v(), core.K().w(), core.K().own()]'
  expect: [a(new+orig), a(w), a(own)]

- name: class_wrapper
  core: *family
  fixes: |
    def a(cls):
        class Wrapped(cls):
            def v(self):
                return "a+" + super().v()
        return Wrapped
  patches:
  - {target: lib.core.K, wrap: port.fixes.a, when: flags.fast}
  probe: '[core.K().v(), isinstance(core.K(), core.K)]'
  expect: [a+orig, true]

- name: inherited_method_that_is_off_keeps_the_order_of_bases
  core: |
    class K:
        def v(self):
            return "K"
    class L(K):
        pass
    class M(K):
        def v(self):
            return "M"
    class D(L, M):
        pass
  fixes: "def g(self):\n    return 'new'\n"
  patches:
  - {target: lib.core.L.v, replace: port.fixes.g, when: flags.debug}
  probe: '[core.L().v(), core.D().v()]'
  expect: [K, M]

- name: descriptors
  core: |
    import functools
    class K:
        @property
        def p(self):
            return "orig"
        @p.setter
        def p(self, value):
            self.value = value
        @property
        def q(self):
            return "orig"
        @functools.cached_property
        def c(self):
            return "orig"
        s = staticmethod(lambda: "orig")
        def m(self):
            return "orig"
        def __class_getitem__(cls, key):
            return "orig"
    class L(K):
        pass
  fixes: |
    def get(self):
        return ["new"]
    def nothing():
        return "new"
    def item(cls, key):
        return cls.__name__
    own_property = property(lambda self: "own")
    @classmethod
    def own_kind(cls):
        return cls.__name__
  patches:
  - {target: lib.core.K.p, replace: port.fixes.get, when: flags.fast}
  - {target: lib.core.K.q, replace: port.fixes.own_property, when: flags.fast}
  - {target: lib.core.K.c, replace: port.fixes.get, when: flags.fast}
  - {target: lib.core.L.s, replace: port.fixes.nothing, when: flags.fast}
  - {target: lib.core.K.m, replace: port.fixes.own_kind, when: flags.fast}
  - {target: lib.core.K.__class_getitem__, replace: port.fixes.item, when: flags.fast}
  setup: |
    k = core.L()
    k.p = 1
  probe: '[k.p, k.value, k.q, k.c is k.c, k.c, k.s(), core.K.s(), core.L.m(), core.L[0]]'
  expect: [[new], 1, own, true, [new], new, orig, L, L]

- name: generators_stay_generators
  core: |
    def f():
        yield "orig"
    async def h():
        yield "orig"
    async def w():
        return 1
  fixes: |
    def g():
        got = yield "new"
        yield got
    async def k():
        got = yield "new"
        yield got
    def a(fn):
        async def inner():
            return await fn() + 1
        return inner
  patches:
  - {target: lib.core.f, replace: port.fixes.g, when: flags.fast}
  - {target: lib.core.h, replace: port.fixes.k, when: flags.fast}
  - {target: lib.core.w, wrap: port.fixes.a, when: flags.fast}
  setup: |
    async def drive(generator):
        return [await generator.asend(None), await generator.asend(1), [each async for each in generator]]
    generator = core.f()
  probe: >-
    [inspect.isgeneratorfunction(core.f), next(generator), generator.send(1), inspect.isasyncgenfunction(core.h),
     asyncio.run(drive(core.h())), inspect.iscoroutinefunction(core.w), asyncio.run(core.w())]
  expect: [true, new, 1, true, [new, 1, []], true, 2]

- name: functions_pickle_and_take_any_keyword
  core: "def f(**given):\n    return 'orig'\n"
  fixes: "def g(**given):\n    return sorted(given)\n"
  patches:
  - {target: lib.core.f, replace: port.fixes.g, when: flags.fast}
  probe: pickle.loads(pickle.dumps(core.f))(self=1, args=2, flags=3)
  expect: [args, flags, self]

- name: a_patch_that_is_off_is_never_imported
  core: "def f():\n    return 'orig'\n"
  files:
    port/device.py: "import absent\ndef g(): pass\n"
  patches:
  - {target: lib.core.f, replace: port.device.g, when: flags.debug}
  probe: core.f()
  expect: orig

- name: forced_beats_conditional_and_the_last_wins
  core: "def f():\n    return 'orig'\ndef h():\n    return 'orig'\n"
  fixes: "def a():\n    return 'a'\ndef b():\n    return 'b'\n"
  patches:
  - {target: lib.core.f, replace: port.fixes.a, force: true}
  - {target: lib.core.f, replace: port.fixes.b, when: flags.fast}
  - {target: lib.core.h, replace: port.fixes.a, when: flags.fast}
  - {target: lib.core.h, replace: port.fixes.b, when: flags.use_args}
  status: {folded: [inlined, inactive, inactive, inlined], routed: [inlined, inactive, routed, routed]}
  warns:
    folded:
    - 'patches.yaml:8: lib.core.h: the conditions of port.fixes.a and port.fixes.b both hold; port.fixes.b
      is listed later and wins'
    routed:
    - 'patches.yaml:8: lib.core.h: the conditions of port.fixes.a and port.fixes.b both may hold at once;
      port.fixes.b is listed later and wins'
  probe: '[core.f(), core.h()]'
  expect: [a, b]

- name: data_cannot_follow_a_flag
  modes: [routed]
  core: "LIMIT = 1\n"
  fixes: "LIMIT = 2\n"
  patches:
  - {target: lib.core.LIMIT, replace: port.fixes.LIMIT, when: flags.fast}
  fails: cannot follow a flag at run time

- name: an_exception_cannot_follow_a_flag
  modes: [routed]
  core: "class Error(ValueError):\n    pass\n"
  fixes: "class Error(Exception):\n    pass\n"
  patches:
  - {target: lib.core.Error, replace: port.fixes.Error, when: flags.fast}
  fails: an exception cannot follow a flag

- name: explicit_super_in_a_method_patch_on_a_conditional_class
  core: |
    class Base:
        def v(self):
            return "base"
    class K(Base):
        pass
  user: |
    from lib.core import K
    def v(self):
        return "new+" + super(K, self).v()
  fixes: "class K2:\n    pass\n"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.debug}
  - {target: lib.core.K.v, replace: lib.user.v}
  probe: core.K().v()
  expect: new+base

- name: an_instance_pickled_under_release_0_1_loads
  modes: [routed]
  core: "class K:\n    pass\n"
  fixes: "class K2:\n    pass\n"
  patches:
  - {target: lib.core.K, replace: port.fixes.K2, when: flags.debug}
  setup: |
    k = pickle.loads(
        b"clib._kiln.routing\n_rebuild\np0\n(Vlib.core:_kiln_original_K\np1\nccopy_reg\n__newobj__\np2\n"
        b"c__builtin__\nEllipsis\np3\ntp4\nRp5\n(dp6\nVa\np7\nI5\nsb."
    )
  probe: '[isinstance(k, core.K), k.a]'
  expect: [true, 5]
