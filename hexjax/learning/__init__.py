"""Training. `config` is light; the other modules import JAX."""
