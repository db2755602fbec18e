import re
import sys

import pytest
from helpers import ROOT, python

import fixed.containment
from matrix import releases, results
from matrix.report import document


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_manuals_examples_and_its_four_tests_pass(tmp_path):
    (tmp_path / "test_manual.py").write_text("\n".join(examples("docs/containment.md")))
    done = python("-m", "pytest", "-q", cwd=tmp_path, PYTHONPATH=ROOT / "fixed")
    assert "4 passed" in done.stdout


def test_the_readmes_example_prints_what_it_says(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "containment", fixed.containment)
    (example,) = examples("README.md")
    exec(example, {})
    assert example.rstrip().endswith(f"# {capsys.readouterr().out.strip()}")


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
    targets = re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
