import ast
import itertools

import pytest

from torchkiln.patches.drift.fingerprint import fingerprint

# What the parsers of Python 3.10 to 3.13 build differently: f-strings, type parameters and empty fields.
SAMPLE = """
@decorate(1, key=u"é")
class K(Base, metaclass=M):
    size: int = 0x10
    async def f(self, a, /, b=None, *c, d, e=..., **f) -> "K":
        print(f"{a!r:>{b}} and " "more" f"{c = }{d:}{e:.2f}" f"", f"plain", f"{a:{b}{c}}", b"\\xff", 1e3, 2j)
        match a:
            case None | True | [1, *rest] | {"k": v, **others} | K(size=0) if v:
                return {**a, 1: lambda: (yield)}
        try:
            async with a as b, c:
                return [x async for x in b[1:, ::2] if x]
        except (A, B) as error:
            raise C from error
"""


def of(text):
    return fingerprint(ast.parse(text).body)


def test_the_hash_is_that_of_every_supported_python():
    assert of(SAMPLE) == "8a00d7d9871b45cf73afcf625398514f6b3bd7f5be6244f37d168022d636ebcc"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("def f(a,b): return a+b", "def g(\n    a,\n    b,\n):\n    '''Sum.'''\n    return (a + b)  # sum"),
        ("x = 'a' 'b', 1_000, f'{y}' 'z'", 'x = ("ab", 1000, f"{y}z")'),
        ("class K:\n    pass", "class K():\n    'Nothing.'"),
    ],
)
def test_spelling_is_ignored(first, second):
    assert of(first) == of(second)


def test_meaning_is_not():
    bodies = ["return", "return None", "return 0", "return False", "return 0.0", "return ''", "return '0'"]
    bodies += ["return ()", "return []", "return a[:1]", "return a[1:]", "return g(a)(b)", "return g(a(b))"]
    bodies += [
        "return f'{a}'",
        "return f'{a!r}'",
        "return {**a}",
        "return {None: a}",
        "def g(): pass",
        "def h(): pass",
    ]
    texts = [f"def f(): \n {body}" for body in bodies]
    texts += [
        "def f(*, a=1, b): pass",
        "def f(*, a, b=1): pass",
        "async def f(): return",
        "@d\ndef f(): return",
    ]
    assert not [pair for pair in itertools.combinations(texts, 2) if of(pair[0]) == of(pair[1])]
