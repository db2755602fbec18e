import re
import shutil
import subprocess

import pytest
from helpers import ROOT, commit_all, python

from matrix import releases, results
from matrix.judge import checks, evidence, patches, sources
from matrix.processes import Failed
from matrix.report.candidates import one_line
from matrix.results import Verdict

UPSTREAM = (ROOT / "fixed/upstream.patch").read_text()
SERDE = "langgraph/checkpoint/serde/jsonplus.py"


def new_file(path):
    head = f"diff --git a/{path} b/{path}\nnew file mode 100644\n"
    return f"{head}--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+# nothing\n"


def spoiled(old, new):
    assert UPSTREAM.count(old) == 1
    return UPSTREAM.replace(old, new)


BAD = {
    "nothing": new_file("libs/checkpoint/langgraph/checkpoint/base/nothing.py")
    + new_file("libs/langgraph/other.py"),
    "no fold": spoiled("(str(zone.key), value.fold)", "(str(zone.key), 0)"),
    "breaks old data": spoiled("len(items) < 2:", "len(items) > 2:"),
    "stale": spoiled(" class JsonPlusSerializer(", " class Renamed("),
}


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    for name, text in BAD.items():
        (folder / name).write_text(text)
    few = ["1.0.9", "1.0.10", releases.versions()[-1]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(releases, "versions", lambda: few)
        gathered = evidence.gather({name: str(folder / name) for name in BAD}, 2)
    return {one.name: one for one in checks.judge_all(gathered)}


def test_a_patch_that_does_nothing_is_rejected(judged):
    assert judged["nothing"].having(Verdict.FAILS) == ["the bug", "every transition"]
    assert judged["nothing"].notes["Outside the package, so skipped"] == ["libs/langgraph/other.py"]


def test_a_patch_that_keeps_the_zone_but_not_the_fold_is_rejected(judged):
    assert judged["no fold"].having(Verdict.FAILS) == ["the bug", "every transition"]
    assert "fold=1" in judged["no fold"].checks["every transition"].example


def test_a_patch_that_breaks_old_data_is_rejected(judged):
    broken = judged["breaks old data"]
    assert {"upgrade", "upstream's tests"} <= set(broken.having(Verdict.FAILS))
    assert broken.checks["upgrade"].example.startswith("datetime(2026, 3, 7, 9) -> str ")


def test_a_patch_that_no_longer_applies_is_not_run(judged):
    assert {check.verdict for check in judged["stale"].checks.values()} == {Verdict.NOT_RUN}
    assert one_line(judged["stale"]).startswith("not run, `the patch does not apply")


def verdicts_in(table):
    return dict(re.findall(r"^\| ([^|]+) \| [^|]+ \| \**(holds|fails|error)", table, re.MULTILINE))


def test_a_patched_checkout_gets_the_verdict_of_its_patch(checkout, patched, extras):
    released = (extras.site_packages / SERDE).read_bytes()
    done = python("-m", "matrix", "--candidate", patched.parent.parent, cwd=checkout)
    stored = results.load(ROOT / "matrix/results.json").judgements[1]
    assert verdicts_in(done.stdout) == {name: one.verdict for name, one in stored.checks.items()}
    assert done.returncode == 0
    assert "tests/test_redis_cache.py" in done.stdout
    assert (extras.site_packages / SERDE).read_bytes() == released != (patched / SERDE).read_bytes()


def test_the_threads_design_fails_for_the_measured_reasons(checkout):
    done = python("-m", "matrix", "--candidate", "matrix/candidates/fields.patch", cwd=checkout)
    assert [name for name, verdict in verdicts_in(done.stdout).items() if verdict != "holds"] == [
        "no new failure",
        "a reader that lacks the zone",
        "changed rules",
        "JSON view",
    ]
    assert 'PydanticModel(at="2026-03-07T09:00:00Z") -> on write, TypeError' in done.stdout
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("source", "says"),
    [("README.md", "does not apply"), ("missing.patch", "no such file"), ("docs", "not install")],
)
def test_what_cannot_be_tested_exits_125(source, says):
    done = python("-m", "matrix", "--candidate", source)
    assert (done.returncode, done.stdout, says in done.stderr) == (125, "", True)


FROM_PACKAGE = UPSTREAM.replace("libs/checkpoint/", "")


@pytest.mark.parametrize(
    "data",
    [
        FROM_PACKAGE.encode(),
        re.sub(r" [ab]/", " ", UPSTREAM).encode(),
        UPSTREAM.replace("\n", "\r\n").encode("utf-16"),
        UPSTREAM.rstrip("\n").encode("utf-8-sig"),
    ],
    ids=["from the package's root", "no prefix", "from PowerShell", "pasted"],
)
def test_a_patch_applies_however_it_was_saved_even_inside_a_repository(
    data, sdist, patched, tmp_path
):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "patch").write_bytes(data)
    package, skipped = patches.apply(tmp_path / "patch", sdist, tmp_path / "inside")
    assert ((package / SERDE).read_text(), skipped) == ((patched / SERDE).read_text(), [])


def test_a_patch_for_another_package_is_refused(sdist, tmp_path):
    (tmp_path / "patch").write_text(new_file("libs/langgraph/other.py"))
    with pytest.raises(Failed, match="changes no file"):
        patches.apply(tmp_path / "patch", sdist, tmp_path / "work")


@pytest.mark.parametrize(
    ("monorepo", "fragment"), [(True, ""), (True, "#subdirectory=libs/checkpoint"), (False, "")]
)
def test_a_git_url_with_a_branch_installs(monorepo, fragment, patched, extras, sdist, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(patched, repository / "libs/checkpoint" if monorepo else repository)
    url = f"{commit_all(repository, 'fix')}@fix{fragment}"
    environment, _ = sources.install(url, extras, sdist, tmp_path / "work")
    assert (environment.site_packages / SERDE).read_text() == (patched / SERDE).read_text()
    assert not list(environment.site_packages.glob("redis*"))


def test_the_patchs_own_tests_pass(patched, extras):
    arguments = ("-m", "pytest", "-p", "no:cacheprovider", "tests/test_jsonplus_zoneinfo.py")
    done = python(*arguments, cwd=patched, executable=extras.python)
    assert (done.returncode, "20 passed" in done.stdout) == (0, True)
