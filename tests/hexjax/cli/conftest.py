import pytest


@pytest.fixture(scope="module")
def compilation_cache(tmp_path_factory):
    """For a module that trains one shape several times."""
    from jax.experimental.compilation_cache import compilation_cache as cache

    folder = str(tmp_path_factory.mktemp("compiled"))
    cache.set_cache_dir(folder)
    cache.reset_cache()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAX_COMPILATION_CACHE_DIR", folder)
        patch.setenv("JAX_COMPILATION_CACHE_MAX_SIZE", "-1")
        yield
    cache.set_cache_dir(None)
    cache.reset_cache()
