import re
import sqlite3
import sys

import pytest
from helpers import MORNING, ROOT, examples, facets, python, thread
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

import fixed.containment
from fixed.guard import ZoneGuard, ZoneLossError
from fixed.serializer import ZoneSerializer
from matrix import releases, results
from matrix.judge.checks import CHECKS
from matrix.probes.support.paths import chain, look
from matrix.report import document


def test_the_manuals_examples_and_its_four_tests_pass(tmp_path):
    (tmp_path / "test_manual.py").write_text("\n".join(examples("docs/containment.md")))
    done = python("-m", "pytest", "-q", cwd=tmp_path, PYTHONPATH=ROOT / "fixed")
    assert "4 passed" in done.stdout


def test_the_readmes_example_prints_what_it_says(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "containment", fixed.containment)
    _, example = examples("README.md")
    exec(example, {})
    assert example.rstrip().endswith(f"# {capsys.readouterr().out.strip()}")


def test_the_readmes_two_lines_compile_a_graph_that_is_guarded_and_one_that_keeps_the_zone():
    names = {
        "builder": chain(look),
        "connection": sqlite3.connect(":memory:", check_same_thread=False),
    }
    names |= {
        kind.__name__: kind for kind in (InMemorySaver, SqliteSaver, ZoneGuard, ZoneSerializer)
    }
    guarded, keeping = (eval(line, names) for line in examples("README.md")[0].splitlines())
    with pytest.raises(ZoneLossError):
        guarded.invoke({"value": {MORNING: "no fix keeps a dict key"}}, thread())
    keeping.invoke({"value": MORNING}, thread())
    assert facets(keeping.invoke({}, thread())["seen"]) == facets(MORNING)


def test_the_committed_pages_stay_short():
    assert len((ROOT / "README.md").read_text().splitlines()) <= 100
    assert len((ROOT / "RESULTS.md").read_text()) < 65536
    assert len(document.opening(results.load(ROOT / "matrix/results.json")).splitlines()) <= 15


def test_the_manual_names_every_check_and_every_module():
    assert re.findall(
        r"(?m)^\| ([a-zA-Z][^|]*?) \| [A-Z`]", (ROOT / "docs/judge.md").read_text()
    ) == list(CHECKS)
    named = set(re.findall(r"(\w+)`", (ROOT / "docs/development.md").read_text()))
    modules = {
        path.stem for top in ("matrix", "fixed/audit") for path in (ROOT / top).rglob("*.py")
    }
    assert modules - named == {"__init__", "__main__"}


def test_the_readme_shows_what_the_run_printed():
    committed = results.load(ROOT / "matrix/results.json")
    assert "\n".join(committed.example.output[1:]) in (ROOT / "README.md").read_text()


def test_the_committed_report_is_the_committed_results_rendered():
    committed = results.load(ROOT / "matrix/results.json")
    assert document.render(committed) == (ROOT / "RESULTS.md").read_text()
    assert results.dumps(committed) == (ROOT / "matrix/results.json").read_text()
    assert [row.version for row in committed.releases] == releases.versions()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!https:)([^)]+)", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
