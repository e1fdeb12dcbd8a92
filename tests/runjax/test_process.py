"""What a process takes from its surroundings, and what it leaves there."""

import os
import subprocess
import sys

import pytest

from runjax.files import replacing, write_text


@pytest.mark.parametrize(
    ("own", "limit"), [({}, 2**30), ({"JAX_COMPILATION_CACHE_DIR": "x"}, None)]
)
def test_only_our_own_cache_is_limited(own, limit, tmp_path):
    plain = {name: value for name, value in os.environ.items() if "JAX_" not in name}
    program = "import os, runjax.devices as d; d.prepare_process(); "
    program += "print(os.environ.get('JAX_COMPILATION_CACHE_MAX_SIZE'))"
    printed = subprocess.check_output([sys.executable, "-c", program], env=plain | own, text=True)
    assert printed == f"{limit}\n"


def test_the_draft_of_a_killed_process_is_deleted_and_no_other(tmp_path):
    program = "import os, sys, pathlib, runjax.files as f\n"
    program += "with f.replacing(pathlib.Path(sys.argv[1])): os._exit(0)"
    subprocess.run([sys.executable, "-c", program, tmp_path / "killed"], check=True)
    (dead,) = tmp_path.iterdir()
    (tmp_path / ".notes.tmp").touch()
    with replacing(tmp_path / "slow"):
        write_text(tmp_path / "quick", "")
    assert not dead.exists()
    assert {file.name for file in tmp_path.iterdir()} == {"slow", "quick", ".notes.tmp"}


@pytest.mark.slow
@pytest.mark.parametrize("first", ["pass", "import jax"])
def test_a_load_from_the_cache_is_silent(first, tmp_path):
    program = f"{first}; import runjax.devices as d; d.prepare_process(); import jax\n"
    program += "for _ in range(2): jax.jit(lambda x: x * 2 + 1)(1.0); jax.clear_caches()"
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("JAX_", "TF_CPP"))}
    plain |= {"XDG_CACHE_HOME": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    ended = subprocess.run([sys.executable, "-c", program], env=plain, capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
    assert any(tmp_path.glob("hexmem/jax/jit_*"))


@pytest.mark.parametrize(
    ("cpus", "small_steps", "given", "threads"),
    [(2, True, None, "1"), (2, False, None, None), (8, True, None, None), (2, True, "2", "2")],
)
def test_small_steps_get_one_thread_of_two(cpus, small_steps, given, threads):
    program = f"import os, runjax.devices as d; d.usable_cpus = lambda: {cpus}; "
    program += f"d.prepare_process(small_steps={small_steps}); print(os.getenv('PJRT_NPROC'))"
    env = {name: value for name, value in os.environ.items() if name != "PJRT_NPROC"}
    env |= {"PJRT_NPROC": given} if given else {}
    printed = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
    assert printed.strip() == str(threads)
