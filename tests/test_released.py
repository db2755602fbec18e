"""What commit b1295c4 released still works. `released/` holds samples as that commit wrote them."""

import inspect
import json
import pkgutil

import pytest
from helpers import REPEATED, ROOT, facets
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from fixed.containment import unpack
from matrix import results, verdicts
from matrix.report import document

SAMPLES = ROOT / "tests/released"


def test_every_public_name_still_takes_its_parameters():
    for line in (SAMPLES / "names.txt").read_text().splitlines():
        name, *released = line.split()
        found = pkgutil.resolve_name(name)
        if released:
            today = list(inspect.signature(found).parameters.values())
            assert [one.name for one in today[: len(released)]] == released, name
            assert all(one.default is not one.empty for one in today[len(released) :]), name


def test_a_packed_payload_opens():
    stored = JsonPlusSerializer().loads_typed(
        ("msgpack", (SAMPLES / "packed.msgpack").read_bytes())
    )
    assert facets(unpack(stored)) == facets(REPEATED.replace(microsecond=250))


def test_results_open_whole_render_and_compare():
    old = results.load(SAMPLES / "results.json")
    assert results.dumps(old) == (SAMPLES / "results.json").read_text()
    assert "| 1.0.1 – 4.4.2 | reproduced | reproduced | kept | kept |" in document.render(old)
    assert verdicts.errors(old) == []
    differences, _ = verdicts.compare(old, results.load(ROOT / "matrix/results.json"), whole=True)
    assert "4.4.2 / ZoneSerializer: absent -> kept" in differences


@pytest.mark.parametrize("words", ["no PostgreSQL server", "reworded"])
def test_cells_without_postgresql_are_known_by_their_data_or_their_released_words(words, tmp_path):
    data = json.loads((SAMPLES / "results.json").read_text())
    cell = {"verdict": "not run", "reason": words} | (
        {"no_server": True} if words == "reworded" else {}
    )
    data["reach"]["grid"][-1]["raw"] = cell
    (tmp_path / "results.json").write_text(json.dumps(data))
    old, other = (results.load(folder / "results.json") for folder in (tmp_path, SAMPLES))
    assert verdicts.compare(old, other, whole=True) == ([], ["stores / PostgreSQL / raw"])
