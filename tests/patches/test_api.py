from torchkiln import patches


def test_every_public_name_is_found_where_it_lives():
    assert [getattr(patches, name).__name__ for name in patches.__all__] == patches.__all__
