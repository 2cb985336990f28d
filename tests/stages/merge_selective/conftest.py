import pytest


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """So that the catalog of operators is made once."""
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def select(project, shared_cache):
    """Write files below ops/ and merge that folder."""

    def run(files, *overrides, code=0, how=project.run, **more):
        project.write({f"ops/{name}": content for name, content in files.items()})
        base = ["variant=none", "stages=merge_selective", "cache=false", f"cache_dir={shared_cache}"]
        return how(*base, "variant.selections=ops", *overrides, code=code, **more)

    return run
