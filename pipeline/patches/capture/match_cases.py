"""Turn a `match` statement into the `if` and `elif` that mean the same."""

from __future__ import annotations

import ast


def as_branches(node: ast.Match) -> list[ast.stmt]:
    """Give the cases as branches. A pattern other than literals and `_` becomes an unreadable test."""

    def test(pattern: ast.pattern) -> ast.expr:
        match pattern:
            case ast.MatchValue(value=value):
                return ast.Compare(node.subject, [ast.Eq()], [value])
            case ast.MatchSingleton(value=singleton):
                return ast.Compare(node.subject, [ast.Is()], [ast.Constant(singleton)])
            case ast.MatchOr(patterns=patterns):
                return ast.BoolOp(ast.Or(), [test(option) for option in patterns])
            case ast.MatchAs(pattern=None, name=None):
                return ast.Constant(True)
        return ast.Name(f"case {ast.unparse(pattern)}", ast.Load())

    later_cases: list[ast.stmt] = []
    for case in reversed(node.cases):
        holds = ast.BoolOp(ast.And(), [test(case.pattern), case.guard or ast.Constant(True)])
        branch = ast.copy_location(ast.If(holds, case.body, later_cases), case.pattern)
        later_cases = [ast.fix_missing_locations(branch)]
    return later_cases
