"""The installed package, outside the checkout."""

import shutil

import pytest
from helpers import HAS_THE_BUG, ROOT, commit_all, python

from matrix import index


@pytest.mark.parametrize("kind", ["wheel", "git URL"])
def test_the_commands_work_from_any_folder(kind, checkout, tmp_path):
    for name in ("README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    if kind == "wheel":
        index.uv("build", "--wheel", "--out-dir", tmp_path, checkout)
        source = next(tmp_path.glob("*.whl"))
    else:
        source = commit_all(checkout)
    venv, elsewhere = tmp_path / "venv", tmp_path / "elsewhere"
    index.uv("venv", "--no-project", "--python", index.interpreter(), venv)
    index.uv("pip", "install", "--python", venv, "-c", ROOT / "requirements.txt", source)
    shutil.rmtree(checkout)
    elsewhere.mkdir()

    def run(command, *arguments):
        return python(*arguments, cwd=elsewhere, executable=venv / "bin" / command)

    assert run("langgraph-dst-repro").stdout.endswith("REPRODUCED\n" if HAS_THE_BUG else "FIXED\n")
    for module in ("containment", "serializer", "guard"):
        assert run("python", "-c", f"from langgraph_dst.fixed.{module} import *").returncode == 0
    assert run("langgraph-dst-matrix", "--only", "2.0.0", "--check").returncode == 0
    assert list(elsewhere.iterdir()) == []
    no_driver = run("langgraph-dst-audit", "postgresql://127.0.0.1/db")
    assert (no_driver.returncode, "psycopg" in no_driver.stderr) == (2, True)
    site = next(venv.glob("lib/*/site-packages"))
    assert not {"repro", "fixed", "matrix"} & {path.name for path in site.iterdir()}
    assert not (site / "langgraph_dst/matrix/bench").exists()
    if kind == "wheel":
        assert run("langgraph-dst-matrix").returncode == 0
        assert {path.name for path in elsewhere.iterdir()} == {"RESULTS.md", "results.json"}
        assert "passes all" in (elsewhere / "RESULTS.md").read_text()
