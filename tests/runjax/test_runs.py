import json
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from runjax import UserError, checkpoints, runs
from runjax.files import read_text, replacing
from runjax.loops import deferred_interrupts

SETTINGS = {"steps": 10, "model": {"width": 4}}


def state(fill):
    return {"w": jnp.full((2, 3), fill), "key": jax.random.key(fill), "none": jnp.zeros(0)}


def test_only_named_settings_may_change(tmp_path):
    with runs.writing(tmp_path, "toy", SETTINGS):
        pass
    before = (tmp_path / "config.json").read_bytes()
    with runs.writing(tmp_path, "toy", SETTINGS | {"steps": 20}, {"steps"}):
        pass
    with (
        pytest.raises(UserError, match=r"model\.width is 4 there, not 5"),
        runs.writing(tmp_path, "toy", SETTINGS | {"model": {"width": 5}}, {"steps"}),
    ):
        pass
    assert (tmp_path / "config.json").read_bytes() == before


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("thesis.tex", "mine", "holds other files"),
        ("config.json", "{}", "not a run's"),
        ("config.json", json.dumps({"format_version": 99, "kind": "toy"}), "newer"),
        ("config.json", json.dumps({"format_version": 1, "kind": "other"}), "run of `other`"),
    ],
)
def test_other_folders_are_left_alone(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=cause), runs.writing(tmp_path, "toy", SETTINGS):
        pass
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: text}


def test_one_writer_at_a_time(tmp_path):
    with (
        runs.writing(tmp_path, "toy", SETTINGS),
        pytest.raises(UserError, match="another process"),
        runs.writing(tmp_path, "toy", SETTINGS),
    ):
        pass


def test_resume_passes_over_a_damaged_checkpoint_and_rewinds_metrics(tmp_path):
    with runs.writing(tmp_path, "toy", SETTINGS) as run:
        assert checkpoints.resume(run, state(0)) is None
        for step in (1, 2, 3):
            run.log({"step": step})
            checkpoints.save(run, step, state(step), {"at": step}, {"bytes": np.arange(step)})
        assert {entry.name for entry in tmp_path.glob("checkpoints/*")} == {"2", "3"}
        (tmp_path / "checkpoints/3/host.npz").write_bytes(b"cut")
        found = checkpoints.resume(run, state(0))
        assert (found.step, found.host) == (2, {"at": 2})
        assert found.host_arrays["bytes"].tolist() == [0, 1]
        assert found.arrays["key"] == jax.random.key(2)
        np.testing.assert_array_equal(found.arrays["w"], np.full((2, 3), 2))
        assert run.metrics() == [{"step": 1}, {"step": 2}]
        with pytest.raises(UserError, match=r"w is of shape \(2, 3\)"):
            checkpoints.load(run, {"w": jnp.zeros(4)})


def test_a_failed_write_keeps_the_old_file(tmp_path):
    file = tmp_path / "summary.json"
    file.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(file) as stream:
        stream.write(b"new")
        raise OSError("full")
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_read_as_people_save_it(tmp_path, encoding):
    (tmp_path / "a").write_bytes("café\r\nbar\r".encode(encoding))
    assert read_text(tmp_path / "a", "list", 100) == "café\nbar\n"


def test_a_code_page_is_not_guessed(tmp_path):
    (tmp_path / "a").write_bytes("café\r\nbar\r".encode("cp1252"))
    with pytest.raises(UserError, match="UTF-8"):
        read_text(tmp_path / "a", "list", 100)


def test_a_stray_byte_does_not_garble_a_file(tmp_path):
    line = "Der Bär öffnet die Tür \u2014 \u201cgrüß dich\u201d\n"
    (tmp_path / "a").write_bytes(line.encode() * 20 + b"\xff\n")
    with pytest.raises(UserError, match="save it as UTF-8"):
        read_text(tmp_path / "a", "list", 10_000)


def test_ctrl_c_waits_for_the_end_of_the_block():
    reached = []
    with pytest.raises(KeyboardInterrupt), deferred_interrupts() as asked:
        signal.raise_signal(signal.SIGINT)
        reached.append(asked.is_set())
    assert reached == [True]
