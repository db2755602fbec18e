"""The judge as a command, and how it gets at a candidate."""

import re
import shutil
import subprocess

import pytest
from fixes import BASE, SERDE, STALE, UPSTREAM, changed, new_file
from helpers import ROOT, commit_all, matrix

from matrix import index, releases
from matrix.judge import _clean_install, bases, patches, sources
from matrix.processes import Failed

NEWEST = releases.versions()[-1]


def verdicts_in(table):
    cells = r"^\| ([^|]+) \| [^|]+ \| \**(holds|fails|error|not run)"
    return dict(re.findall(cells, table, re.MULTILINE))


def not_holding(done):
    return {name: found for name, found in verdicts_in(done.stdout).items() if found != "holds"}


def test_installing_a_checkout_touches_neither_its_base_nor_a_folder_of_the_callers(
    patched, extras, tmp_path, monkeypatch
):
    released, theirs = (extras.site_packages / SERDE).read_bytes(), tmp_path / "theirs"
    (tmp_path / "uv.toml").write_text(f'[pip]\ntarget = "{theirs}"\nlink-mode = "copy"\n')
    monkeypatch.chdir(tmp_path)
    installed = sources.install_on_its_base(str(patched.parent.parent), tmp_path / "work")
    assert (installed.environment.site_packages / SERDE).read_text() == (
        patched / SERDE
    ).read_text()
    assert installed.tree == patched
    assert (extras.site_packages / SERDE).read_bytes() == released != (patched / SERDE).read_bytes()
    assert not theirs.exists()


def test_a_clean_install_has_what_the_package_declares_with_its_extras(tmp_path):
    requirements = {
        "langgraph_checkpoint": ["a[more]", "never; python_version < '3'", "unasked; extra == 'x'"],
        "a": ["b; extra == 'more'", "langgraph-checkpoint"],
        **{name: [] for name in ("b", "never", "unasked", "undeclared")},
    }
    for name, needs in requirements.items():
        (folder := tmp_path / f"{name}-1.dist-info").mkdir()
        lines = [f"Name: {name}", *(f"Requires-Dist: {one}" for one in needs)]
        (folder / "METADATA").write_text("\n".join(lines))
    declared = {one.name for one in _clean_install._declared(tmp_path)}
    assert declared == {"langgraph_checkpoint", "a", "b"}


def forked(checkout, version, *changes):
    """A monorepo at an older release, with the trailing-items fix and these changes to it."""
    shutil.copy(ROOT / f"matrix/locks/{version}.txt", checkout / "matrix/locks")
    for other in ("1.0.9", "2.0.0"):
        (checkout / f"matrix/locks/{other}.txt").unlink()
    package = checkout / "fork/libs/checkpoint"
    shutil.copytree(patches.sdist(version), package)
    helpers = "".join(re.findall(r"(?m)^\+(.*\n)", UPSTREAM.split("@@\n")[2]))
    read = r"return getattr\(\s*getattr\(importlib.*?, tup\[3\]\s*\)\(\s*tup\[2\]\s*\)"
    text = re.sub(read, "return _read(tup)", (package / SERDE).read_text(), flags=re.DOTALL)
    text = re.sub(r'(obj.isoformat\(\),\s+"fromisoformat",)', r"\1 *_zone_items(obj),", text)
    text += f"""
{helpers}
from collections.abc import Sequence
_warned_zones = set()
_warn_once = globals().get("_warn_once", lambda *_: None)
def _read(tup):
    value = getattr(getattr(importlib.import_module(tup[0]), tup[1]), tup[3])(tup[2])
    return _restore_zone(value, tup[4:]) if isinstance(value, datetime) else value
"""
    (package / SERDE).write_text(changed(text, changes))
    return package


def test_a_sound_fix_on_an_older_release_is_judged_against_that_release(quick_checkout, tmp_path):
    package = forked(quick_checkout, "4.2.0")
    url = commit_all(package.parent.parent)
    subprocess.run(["git", "update-ref", "refs/pull/7/head", "HEAD"], cwd=package, check=True)
    done = matrix(
        "--candidate", f"{url}@refs/pull/7/head", "--output", tmp_path, cwd=quick_checkout
    )
    assert (not_holding(done), done.returncode) == ({}, 0)
    assert "| check | its base (4.2.0) |" in done.stdout
    assert "| +30 min | -30 min |" in done.stdout
    assert done.stdout.endswith("and code outside the serializer.\n")
    assert (tmp_path / "candidate.md").read_text() == done.stdout


def test_a_flawed_fix_on_an_older_release_fails(quick_checkout, tmp_path):
    package = forked(quick_checkout, "4.2.0", ("ZoneInfo(key)", "ZoneInfo.no_cache(key)"))
    index.uv("build", "--wheel", "--out-dir", tmp_path, package)
    done = matrix("--candidate", next(tmp_path.glob("*.whl")), cwd=quick_checkout)
    assert (not_holding(done), done.returncode) == ({"same behaviour": "fails"}, 1)
    assert "| based on | 4.2.0 | 4.2.0 |" in done.stdout


def test_what_its_base_cannot_run_is_not_run_and_no_pass(quick_checkout):
    done = matrix("--candidate", forked(quick_checkout, "3.0.1"), cwd=quick_checkout)
    assert set(not_holding(done).values()) == {"not run"}
    assert f"**not run**: rebase onto {NEWEST} |\n| upgrade" in done.stdout
    assert done.returncode == 125


@pytest.mark.parametrize(
    ("version", "base"),
    [("4.2.0", "4.2.0"), ("4.2.1.dev0", "4.2.0"), ("4.3.0rc1", "4.2.0"), ("99", NEWEST)],
)
def test_the_base_is_the_newest_release_at_or_below(version, base):
    assert bases.at_or_below(version) == base


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("README.md", f"It was tried on langgraph-checkpoint {NEWEST}. For another base"),
        ("missing.patch", "no such file"),
        ("docs", "not install"),
    ],
)
def test_what_cannot_be_tested_exits_125(source, says):
    done = matrix("--candidate", source)
    assert done.returncode == 125
    assert done.stdout == ""
    assert says in done.stderr


def test_a_patch_that_does_not_apply_names_the_base_that_it_names(tmp_path):
    (tmp_path / "patch").write_text(STALE)
    done = matrix("--candidate", tmp_path / "patch")
    assert done.stderr.endswith(f"It was tried on langgraph-checkpoint {BASE}.\n")


@pytest.mark.parametrize(
    "data",
    [
        UPSTREAM.replace("libs/checkpoint/", "").encode(),
        re.sub(r" [ab]/", " ", UPSTREAM).encode(),
        UPSTREAM.replace("\n", "\r\n").encode("utf-16"),
        f"\ufeff{UPSTREAM}".encode("utf-16-be"),
        UPSTREAM.rstrip("\n").encode("utf-8-sig"),
        f"From: Zoë\n{UPSTREAM}".encode("latin-1"),
    ],
    ids=["from the package's root", "no prefix", "PowerShell", "big-endian", "pasted", "Latin-1"],
)
def test_a_patch_applies_however_it_was_saved_even_inside_a_repository(
    data, sdist, patched, tmp_path
):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "patch").write_bytes(data)
    package, skipped = patches.apply(tmp_path / "patch", sdist, tmp_path / "inside")
    assert ((package / SERDE).read_text(), skipped) == ((patched / SERDE).read_text(), [])
    assert patches.named_base(tmp_path / "patch") == BASE


def test_a_patch_for_another_package_is_refused(sdist, tmp_path):
    (tmp_path / "patch").write_text(new_file("libs/langgraph/other.py"))
    with pytest.raises(Failed, match="changes no file"):
        patches.apply(tmp_path / "patch", sdist, tmp_path / "work")


@pytest.mark.parametrize(
    ("monorepo", "fragment"), [(True, ""), (True, "#subdirectory=libs/checkpoint"), (False, "")]
)
def test_a_git_url_installs_and_its_own_tests_are_found(monorepo, fragment, patched, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(patched, repository / "libs/checkpoint" if monorepo else repository)
    url = f"{commit_all(repository, 'fix')}@fix{fragment}"
    environment, _, base, tree = sources.install_on_its_base(url, tmp_path / "work")
    assert (environment.site_packages / SERDE).read_text() == (patched / SERDE).read_text()
    assert not list(environment.site_packages.glob("redis*"))
    assert sources.changed_tests(tree, base.sdist) == ["tests/test_jsonplus_zoneinfo.py"]
