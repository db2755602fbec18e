"""The installed package, outside the checkout."""

import re
import shutil
import tomllib
from importlib.metadata import distributions

import pytest
from helpers import HAS_THE_BUG, ROOT, commit_all, examples, python

from fixed.containment import __version__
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
    needed = [  # all that a full run reads
        file.relative_to(checkout)
        for folder in ("fixed", "matrix")
        for file in (checkout / folder).rglob("*")
        if file.suffix in (".py", ".patch", ".txt", ".json")
    ]
    shutil.rmtree(checkout)
    elsewhere.mkdir()

    def run(command, *arguments):
        return python(*arguments, cwd=elsewhere, executable=venv / "bin" / command)

    assert run("langgraph-dst-repro").stdout.endswith("REPRODUCED\n" if HAS_THE_BUG else "FIXED\n")
    for module in ("containment", "serializer", "guard"):
        assert run("python", "-c", f"from langgraph_dst.fixed.{module} import *").returncode == 0
    assert run("langgraph-dst-matrix", "--only", "2.0.0", "--check").returncode == 0
    assert list(elsewhere.iterdir()) == []
    for command in ("langgraph-dst-audit", "langgraph-dst-migrate", "langgraph-dst-matrix"):
        assert run(command, "--version").stdout == f"{command} {__version__}\n"
    no_driver = run("langgraph-dst-audit", "postgresql://127.0.0.1/db")
    assert no_driver.returncode == 2
    assert "psycopg" in no_driver.stderr
    site = next(venv.glob("lib/*/site-packages"))
    assert not {"repro", "fixed", "matrix"} & {path.name for path in site.iterdir()}
    for file in needed:
        assert (site / "langgraph_dst" / file).exists() != ("bench" in file.parts), file
    assert "never guessed" in run("langgraph-dst-migrate", "checkpoints.sqlite").stderr
    store = "from langgraph_dst.matrix import commands as c\n"
    store += "c.full_run = lambda _: c.stored.load(c.COMMITTED); c.regenerate([], 1, None)"
    assert run("python", "-c", store).returncode == 0
    assert {path.name for path in elsewhere.iterdir()} == {"RESULTS.md", "results.json"}


@pytest.mark.parametrize("kind", ["wheel", "git URL"])
def test_the_light_distribution_brings_the_three_files_and_no_harness(kind, checkout, tmp_path):
    if kind == "wheel":
        index.uv("build", "--wheel", "--out-dir", tmp_path, checkout / "fixed")
        source = next(tmp_path.glob("*.whl"))
    else:
        source = f"{commit_all(checkout)}#subdirectory=fixed"
    venv, oldest = tmp_path / "venv", shutil.which("python3.10") or index.interpreter()
    if python("--version", executable=oldest).returncode:  # a version manager's empty stand-in
        oldest = index.interpreter()
    index.uv("venv", "--no-project", "--python", oldest, venv)
    index.uv("pip", "install", "--python", venv, source)
    code = "from langgraph_dst.fixed import containment as a, guard as b, serializer as c\n"
    code += "print(*{one.__version__ for one in (a, b, c)})"
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert python("-c", code, cwd=venv, executable=venv / "bin/python").stdout == f"{version}\n"
    for page in ("README.md", "docs/containment.md"):
        imports = re.findall(r"(?m)^from langgraph_dst.*", (ROOT / page).read_text())
        assert imports
        assert (
            python("-c", "\n".join(imports), cwd=venv, executable=venv / "bin/python").returncode
            == 0
        )
    (recipe,) = examples("docs/migration.md")  # with the import that the guide gives for an install
    recipe = recipe.replace("from containment", "from langgraph_dst.fixed.containment")
    policies = "drifted='raise', drifted_utc='keep_wall'"
    recipe += f"print(restored('2026-07-05T09:00Z', 'Europe/London', {policies}))"
    restored = python("-c", recipe, cwd=venv, executable=venv / "bin/python").stdout
    assert restored == "2026-07-05 09:00:00+01:00\n"
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text()
    site = str(next(venv.glob("lib/*/site-packages")))
    (light,) = distributions(name="langgraph-dst-fixed", path=[site])
    assert (light.version, light.metadata["Requires-Python"]) == (version, ">=3.10")
    assert light.requires == ["langgraph-checkpoint", "tzdata"]
    modules = {file.stem for file in light.files if file.suffix == ".py"}
    assert modules == {"__init__", "containment", "guard", "serializer"}
