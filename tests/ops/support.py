from torchkiln import ops


def resolution(catalog, *texts, optional=()):
    return ops.resolve_listing(ops.Listing([ops.Entry(text) for text in texts]), catalog, optional)


def names(catalog, *texts, optional=()):
    result = resolution(catalog, *texts, optional=optional)
    assert not result.problems
    return [each.name for each in result.operators]
