import asyncio
import re
import sqlite3
import sys
from contextlib import AsyncExitStack
from functools import partial

import pytest
from helpers import (
    HAS_THE_BUG,
    MORNING,
    REPEATED,
    ROOT,
    examples,
    facets,
    how_to_open,
    python,
    thread,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

import fixed.containment
from fixed.guard import ZoneGuard, ZoneLossError
from fixed.serializer import ZoneSerializer
from matrix import releases, results
from matrix.judge.checks import CHECKS
from matrix.probes.support.paths import chain, look
from matrix.report import document


@pytest.fixture
def as_if_installed(monkeypatch):
    """`test_install.py` runs the same import lines on a real install."""
    for name in ("guard", "serializer"):
        monkeypatch.setitem(sys.modules, f"langgraph_dst.fixed.{name}", getattr(fixed, name))


def test_the_manuals_examples_and_its_four_tests_pass(tmp_path):
    (tmp_path / "test_manual.py").write_text("\n".join(examples("docs/containment.md")))
    done = python("-m", "pytest", "-q", "-s", cwd=tmp_path, PYTHONPATH=ROOT / "fixed")
    assert "4 passed" in done.stdout
    (guards_message,) = examples("docs/containment.md", "text")
    assert (guards_message.strip() in done.stdout) == HAS_THE_BUG


def test_the_readmes_example_prints_what_it_says(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "containment", fixed.containment)
    _, example = examples("README.md")
    exec(example, {})
    assert example.rstrip().endswith(f"# {capsys.readouterr().out.strip()}")


def test_the_readmes_lines_guard_a_graph_and_compile_one_that_keeps_the_zone(as_if_installed):
    kinds = (InMemorySaver, SqliteSaver)
    names = {kind.__name__: kind for kind in kinds} | {"builder": chain(look), "config": thread()}
    names["connection"] = sqlite3.connect(":memory:", check_same_thread=False)
    with pytest.raises(ZoneLossError, match="lose the zone"):
        exec(examples("README.md")[0], names | {"state": {"value": {MORNING: "a dict key"}}})
    exec(examples("README.md")[0], names := names | {"state": {"value": "fine"}})
    names["graph"].invoke({"value": MORNING}, thread())
    assert facets(names["graph"].invoke({}, thread())["seen"]) == facets(MORNING)


@pytest.mark.parametrize("kind", [SqliteSaver, AsyncSqliteSaver, PostgresSaver, AsyncPostgresSaver])
def test_the_manuals_line_for_each_saver_keeps_the_zone_and_takes_the_guard(
    kind, request, tmp_path
):
    address = str(tmp_path / "db")
    if "Postgres" in kind.__name__:
        address = request.getfixturevalue("schema")

    async def second_invoke(serde, value):
        async with AsyncExitStack() as stack:
            opening, then = how_to_open(kind)
            names = {"from_conn_string": kind.from_conn_string, "address": address}
            opened = eval(opening, names := names | {"ZoneSerializer": lambda: serde})
            if is_async := "Async" in kind.__name__:
                await (saver := await stack.enter_async_context(opened)).setup()
            else:
                (saver := stack.enter_context(opened)).setup()
            exec(then, names | {"saver": saver})
            graph = chain(look).compile(saver)
            invoke = graph.ainvoke if is_async else partial(asyncio.to_thread, graph.invoke)
            await invoke({"value": value}, thread())
            return (await invoke({}, thread()))["seen"]

    assert facets(asyncio.run(second_invoke(ZoneSerializer(), REPEATED))) == facets(REPEATED)
    with pytest.raises(ZoneLossError) as error, ZoneGuard() as guard:
        asyncio.run(second_invoke(guard, {MORNING: "no fix keeps a dict key"}))
    places = re.findall(r"(\S+) \(America", str(error.value))
    assert sorted(places) == ["seen.keys()[0]", "value.keys()[0]"]


def test_the_report_fits_a_comment_and_its_opening_one_screen():
    assert len((ROOT / "RESULTS.md").read_text()) < 65536
    assert len(document.opening(results.load(ROOT / "matrix/results.json")).splitlines()) <= 15


def test_the_manual_names_every_check():
    assert re.findall(
        r"(?m)^\| ([a-zA-Z][^|]*?) \| [A-Z`]", (ROOT / "docs/judge.md").read_text()
    ) == list(CHECKS)


def test_the_readme_shows_what_the_run_printed():
    committed = results.load(ROOT / "matrix/results.json")
    assert "\n".join(committed.example.output[1:]) in (ROOT / "README.md").read_text()


def test_the_readme_shows_what_the_workarounds_script_prints():
    assert python("fixed/containment.py").stdout in examples("README.md", "text")


def test_the_committed_report_is_the_committed_results_rendered():
    committed = results.load(ROOT / "matrix/results.json")
    assert document.render(committed) == (ROOT / "RESULTS.md").read_text()
    assert results.dumps(committed) == (ROOT / "matrix/results.json").read_text()
    assert [row.version for row in committed.releases] == releases.versions()


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))],
    ids=lambda p: p.name,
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
