"""The explorer's search, which finds a path and rehearses it. It has no network and no JAX."""
