"""Reductions of matrix products, which jaxlib 0.10.2 miscompiles on a CPU (jax issue 39103).

As a script it needs only JAX, and `.ci/install` runs it on the newest.
"""

import os
import subprocess
import sys

import numpy as np

LINES = [
    "(x @ np.ones((64, 64))).mean()",
    "(x @ np.ones((64, 64))).max(axis=0)",
    "(x @ np.full((64, 64), 0.5)).mean(axis=1)",
    "((x @ np.ones((64, 64))) ** 2).sum(axis=1)",
    "((x[:3, :3] @ tall.T) ** 2).sum(axis=0)",
]


def miscompiled():
    """The lines for which compiled code and NumPy disagree."""
    import jax

    x, tall = (np.random.default_rng(0).random(size, np.float32) for size in ((64, 64), (32769, 3)))
    for line in LINES:
        function = eval(f"lambda np, x, tall: {line}")
        compiled = jax.jit(function, static_argnums=0)(jax.numpy, x, tall)
        if not np.allclose(compiled, function(np, x, tall), rtol=1e-3):
            yield line


def test_compiled_code_agrees_with_numpy():
    """In a process of its own, since the tests' settings change what is compiled."""
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("XLA_", "JAX_"))}
    ended = subprocess.run([sys.executable, __file__], env=plain, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


if __name__ == "__main__":
    os.environ["JAX_PLATFORMS"] = "cpu"
    if wrong := list(miscompiled()):
        sys.exit(f"this jaxlib miscompiles {'; '.join(wrong)}")
