"""Where a gin file is found, with gin-config itself as the judge, and T5X's own flags and arguments."""

import importlib
import json
import os
import sys
import tempfile
from contextlib import contextmanager

import gin
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import output, refusal, run, write

FOLDERS = ["", "exp/", "lib/", "lib/exp/", "other/", "ginpack/", "lib/ginpack/", "site/ginpack/", "site/ginpack/inner/"]
NAMES = ["base.gin", "exp/base.gin", "ginpack/base.gin", "inner/base.gin", "ginpack/inner/base.gin", "../base.gin"]


@contextmanager
def project():
    """An empty folder, whose site/ is on Python's path and has a package that must not be imported by us."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        os.mkdir(f"{folder}/work")
        os.chdir(f"{folder}/work")
        for package in ("ginpack", "ginpack/inner"):
            write(f"site/{package}/__init__.py", "")
        patch.setattr(sys, "path", [os.path.abspath("site"), *(path for path in sys.path if path)])
        patch.setattr(gin.config, "_LOCATION_PREFIXES", [""])
        importlib.invalidate_caches()
        try:
            yield
        finally:
            os.chdir(before)
            gin.clear_config()
            for name in ("ginpack", "ginpack.inner"):
                sys.modules.pop(name, None)


def gins_answer(top, search_paths):
    for folder in search_paths:
        gin.add_config_file_search_path(folder)
    try:
        gin.parse_config_file(top)
    except (OSError, AttributeError):  # The second, where the name of a module is taken for a package's.
        return None
    return gin.query_parameter("%WHERE")


@given(
    st.sets(st.sampled_from(FOLDERS)),
    st.sampled_from(["exp/", "lib/exp/", "site/ginpack/"]),
    st.sampled_from(NAMES),
    st.lists(st.sampled_from(["lib", "other", "ginpack", ".", "lib/"]), max_size=3),
)
def test_an_include_is_the_file_that_gin_takes(holders, home, include, search_paths):
    with project():
        for folder in holders:
            write(f"{folder}base.gin", f"WHERE = 'in {folder}'")
        write(f"{home}run.gin", f"include '{include}'")
        top = f"{home.partition('/')[2] or home}run.gin"  # Only a search path or a package leads to two of the three.
        paths = ["--gin_search_paths", ",".join(search_paths)] if search_paths else []
        status, out, err = run("--gin_file", top, *paths, "--get", "WHERE")
        assert "ginpack" not in sys.modules
        if expected := gins_answer(top, search_paths):
            assert (status, out, err) == (0, f"{expected}\n", "")
        else:
            assert status == 2 or "beside this file" in err


def test_beside_the_file_is_a_last_resort():
    write("exp/run.gin", "include 'base.gin'")
    write("exp/base.gin", "A = 2")
    warning = "warning: exp/run.gin:1: gin does not look for 'base.gin' beside this file; add --gin_search_paths=exp\n"
    assert run("exp/run.gin", "--get", "A") == (0, "2\n", warning)
    write("base.gin", "A = 1")
    assert output("exp/run.gin", "--get", "A") == "1\n"


def test_a_file_that_gin_would_include_in_itself_blocks():
    write("base.gin", "include 'base.gin'")
    assert "form a cycle" in refusal("base.gin")
    write("lib/base.gin", "A = 1")
    assert run("base.gin", "--gin_search_paths=lib", "--get", "A")[:2] == (0, "1\n")
    assert "for this very file" in refusal("check", "base.gin", "--gin_search_paths=lib")


def test_t5x_also_searches_the_folder_that_it_is_in(monkeypatch):
    write("site/t5x/__init__.py", "raise SystemExit")
    write("site/t5x/configs/runs/pretrain.gin", "A = 1")
    monkeypatch.syspath_prepend(os.path.abspath("site"))
    assert output(write("a.gin", "include 't5x/configs/runs/pretrain.gin'"), "--get", "A") == "1\n"
    assert output("--gin_file=t5x/configs/runs/pretrain.gin", "--get", "A") == "1\n"


def test_t5xs_flags_keep_their_order():
    files = [f"--gin_file={write('a.gin', 'A = 1')}", "--config", write("b.gin", "A = 2"), "--format", "gin"]
    assert output(*files).startswith("A = 2\n")
    bindings = ["--gin.A=3", "--gin_bindings", "A = 'a=b'\nB = [1,\n 2]", "--gin_bindings=C=1", "--gin.C=2"]
    assert output(*files, *bindings).startswith("A = 'a=b'\nB = [1, 2]\nC = 2\n")
    assert refusal(*files, "--gin_bindings=import os") == '--gin_bindings: "import os" is not NAME=VALUE'


def with_bindings(*bindings):
    return [
        "--config",
        "t5x.gin",
        *(f"--gin.{binding.replace('P.', 'partitioning.PjitPartitioner.')}" for binding in bindings),
    ]


@pytest.mark.parametrize(
    ("bindings", "code"),
    [
        (["P.use_cpu_pjit=True"], "unknown-key"),
        (["P.num_expert_partitions=2"], "unknown-key"),
        (["network.T5Config.remat_policy='full'"], "unknown-key"),
        (["P.num_partitions=None"], "out-of-bounds"),
        (["P.ici_mesh_shape=(1, 2)", "P.dcn_mesh_shape=(1, 1, 1)"], "odd-mesh"),
        (["P.ici_mesh_shape=(1, 1, 5)", "P.dcn_mesh_shape=(1, 1, 1)"], "axis-not-divided"),
    ],
)
def test_what_t5x_dies_of_blocks(bindings, code):
    status, _, err = run(*with_bindings(*bindings))
    assert (status, err.startswith("warning: ")) == (0, True)
    assert f"[{code}]" in refusal("check", *with_bindings(*bindings))


def test_a_mesh_gives_the_devices():
    mesh = with_bindings("P.ici_mesh_shape=(1, 4, 2)", "P.dcn_mesh_shape=(2, 1, 1)")
    assert output(*mesh, "--get", "devices") == "16\n"
    planned = json.loads(output("plan", *mesh, "--format", "json"))
    assert (planned["layout"]["data"], planned["layout"]["tensor"], planned["global_batch_size"]) == (8, 2, 32)
    status, out, err = run(*with_bindings("P.ici_mesh_shape=(1, 4, 2)"), "--get", "devices")
    assert (status, out, "T5X ignores this" in err) == (0, "2\n", True)
    assert (
        output(*with_bindings("P.num_partitions=None", "P.model_parallel_submesh=(1, 1, 2, 2)"), "--get", "devices")
        == "4\n"
    )
    assert "rests on runcard's default" in run(write("a.gin", "A = 1"), "--get", "devices").err


def test_a_run_file_may_leave_its_partitions_to_another():
    write("run.gin", "PARTS = None\npartitioning.PjitPartitioner.num_partitions = %PARTS")
    status, _, err = run("check", "run.gin")
    assert (status, err.startswith("warning: run.gin:1: PARTS: T5X needs a number")) == (0, True)
    assert "[out-of-bounds]" in refusal("check", "run.gin", "--gin.network.T5Config.emb_dim=8")
