"""Candidate fixes for the tests, made by changing `fixed/upstream.patch`."""

from helpers import ROOT

from matrix.judge import patches

UPSTREAM = (ROOT / "fixed/upstream.patch").read_text()
BASE = patches.named_base(ROOT / "fixed/upstream.patch")
SERDE = "langgraph/checkpoint/serde/jsonplus.py"
WITHOUT_TESTS = UPSTREAM.partition("diff --git a/libs/checkpoint/tests")[0]


def new_file(path, line="# nothing"):
    head = f"diff --git a/{path} b/{path}\nnew file mode 100644\n"
    return f"{head}--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"


def spoiled(*changes):
    """The patch without its tests, and with each old text replaced. Line counts must stay."""
    text = WITHOUT_TESTS
    for old, new in changes:
        assert text.count(old) == 1
        text = text.replace(old, new)
    return text
