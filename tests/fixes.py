"""Candidate fixes for the tests, made by changing the code that `fixed/upstream.patch` gives."""

from difflib import unified_diff

from helpers import ROOT

from matrix.judge import patches

UPSTREAM = (ROOT / "fixed/upstream.patch").read_text()
BASE = patches.named_base(ROOT / "fixed/upstream.patch")
SERDE = "langgraph/checkpoint/serde/jsonplus.py"
STALE = UPSTREAM.replace(" class JsonPlusSerializer(", " class Renamed(")


def new_file(path, line="# nothing"):
    head = f"diff --git a/{path} b/{path}\nnew file mode 100644\n"
    return f"{head}--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"


def changed(text, changes):
    for old, new in changes:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text


def as_patch(sdist, patched, changes):
    """The fix without its tests, and with each old text replaced by the new one."""
    before, after = (sdist / SERDE).read_text(), changed((patched / SERDE).read_text(), changes)
    names = [f"{side}/libs/checkpoint/{SERDE}" for side in "ab"]
    lines = unified_diff(before.splitlines(True), after.splitlines(True), *names)
    return f"Base: {BASE}\ndiff --git {' '.join(names)}\n{''.join(lines)}"
