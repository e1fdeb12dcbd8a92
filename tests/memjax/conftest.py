import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def compile_quickly():
    """These tests are small, and spend their time compiling rather than running."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)
