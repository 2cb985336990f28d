from torchkiln import patches


def test_every_public_name_is_found_where_it_lives():
    renamed = {"Unbakeable": "SourceError"}
    found = [getattr(patches, name).__qualname__ for name in patches.__all__]
    assert found == [renamed.get(name, name) for name in patches.__all__]
