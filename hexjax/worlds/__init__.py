"""Games in pure JAX."""
