"""The import rules that list all that is allowed. `pyproject.toml` has those that forbid."""

import sys

import grimp
import pytest

GRAPH = grimp.build_graph(
    "repro", "fixed", "matrix", include_external_packages=True, cache_dir=None
)
SHARED = {"fixed.containment", "psycopg", "ormsgpack", "Crypto", "tqdm", "tzdata", "webencodings"}


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        ("matrix.protocol", {"typing_extensions"}),
        ("repro.repro", {"langgraph"}),
        ("fixed.containment", {"langgraph"}),
        ("fixed.serializer", {"langgraph", "ormsgpack"}),
        ("fixed.guard", {"langgraph"}),
        ("fixed._shared", SHARED),
        ("fixed.audit", {"fixed._shared", "psycopg"}),
        ("fixed.migrate", {"fixed._shared", "fixed.containment", "psycopg", "ormsgpack"}),
    ],
)
def test_it_imports_only_the_standard_library_and(package, allowed):
    modules = [name for name in GRAPH.modules if f"{name}.".startswith(f"{package}.")]
    imported = {name for m in modules for name in GRAPH.find_modules_directly_imported_by(m)}
    others = imported - sys.stdlib_module_names - set(modules)
    others = {"fixed._shared" if name.startswith("fixed._shared.") else name for name in others}
    assert modules
    assert others <= allowed
