"""When the index, the settings, the cache or the output is broken, nothing good is lost."""

import http.server
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from helpers import ROOT, closed_port, committed, matrix, python

from matrix import cli, environments, index, postgres, releases, results, verdicts
from matrix.judge import patches
from matrix.releases import PACKAGE
from matrix.report import document
from matrix.survey import survey


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def index_that_answers(status):
    """The address of an index on loopback. With no status, its port is closed."""
    if status is None:
        yield f"http://127.0.0.1:{closed_port()}/simple"
        return

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/simple"
        finally:
            server.shutdown()


def refresh(checkout, **env):
    return python("-m", "nox", "-s", "refresh", cwd=checkout, **env)


@pytest.mark.parametrize("status", [None, 401])
def test_refresh_changes_nothing_when_pip_sees_only_a_stray_wheel(checkout, tmp_path, status):
    zipfile.ZipFile(tmp_path / "langgraph_checkpoint-2.0.0-py3-none-any.whl", "w").close()
    before = contents(checkout / "matrix/locks")
    with index_that_answers(status) as address:
        done = refresh(checkout, PIP_INDEX_URL=address, PIP_FIND_LINKS=tmp_path)
    assert done.returncode == 125
    assert "no lock was changed" in done.stderr
    assert contents(checkout / "matrix/locks") == before


def test_refresh_changes_nothing_when_uv_cannot_reach_its_index(checkout):
    before = contents(checkout / "matrix/locks")
    with index_that_answers(429) as address:
        done = refresh(checkout, UV_DEFAULT_INDEX=address, UV_HTTP_RETRIES=0)
    assert (done.returncode, done.stderr.count("429 Too Many")) == (125, 1)
    assert contents(checkout / "matrix/locks") == before


@pytest.mark.parametrize("setting", ["target", "prefix"])
def test_the_callers_uv_settings_send_no_package_to_their_folders(
    checkout, tmp_path, empty_cache, setting
):
    theirs = tmp_path / "theirs"
    (theirs / "mine-1.0.dist-info").mkdir(parents=True)
    (theirs / "mine-1.0.dist-info/METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (theirs / "mine-1.0.dist-info/RECORD").write_text("mine-1.0.dist-info/METADATA,,\n")
    (checkout / "uv.toml").write_text(f'[pip]\n{setting} = "{theirs}"\nsystem = true\n')
    before = contents(theirs)
    done = matrix("--only", "2.0.0", cwd=checkout, LANGGRAPH_DST_CACHE=empty_cache)
    assert (done.returncode, contents(theirs)) == (0, before)


def test_the_callers_pip_settings_write_nothing_and_a_damaged_sdist_heals(tmp_path, monkeypatch):
    theirs = tmp_path / "theirs"
    (tmp_path / "pip.conf").write_text(f"[global]\nroot = {theirs}\nlog = {theirs}/log\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_TARGET", str(theirs))
    monkeypatch.setenv("LANGGRAPH_DST_CACHE", str(tmp_path / "cache"))
    shutil.rmtree(patches.sdist("4.4.2") / "tests")
    assert (patches.sdist("4.4.2") / "tests/test_jsonplus.py").exists()
    assert not theirs.exists()


@pytest.mark.parametrize(
    ("status", "says"),
    [
        (None, "the connection to the index was refused."),
        (401, "the index asks for valid credentials (401 Unauthorized)."),
        (429, "the index is limiting requests (429 Too Many Requests), so try again later."),
    ],
)
def test_an_index_that_does_not_serve_gets_whole_sentences_once(checkout, tmp_path, status, says):
    before = committed(checkout)
    env = {"UV_HTTP_RETRIES": 0, "UV_CACHE_DIR": tmp_path / "uv"}
    with index_that_answers(status) as address:
        (checkout / "uv.toml").write_text(f'[[index]]\nurl = "{address}"\ndefault = true\n')
        done = matrix(cwd=checkout, LANGGRAPH_DST_CACHE=tmp_path / "cache", **env)
    assert done.returncode == 125
    assert done.stderr.startswith(f"error: cannot download packages: {says} Check")
    assert done.stderr.count("\n") == 1
    assert committed(checkout) == before


def test_when_nothing_installs_the_committed_results_stay_and_it_is_no_verdict(checkout, tmp_path):
    shutil.rmtree(checkout / "matrix/candidates")
    for lock in (checkout / "matrix/locks").iterdir():
        lock.write_text(lock.read_text() + "six==0.0.999\n")
    before, cache = committed(checkout), tmp_path / "cache"
    done = matrix(cwd=checkout, LANGGRAPH_DST_CACHE=cache)
    report = Path(re.search(r"Wrote (\S+)", done.stderr)[1])
    assert done.returncode == 125
    assert report.is_relative_to(cache)
    assert "Reproduced on 0 of" in report.read_text()
    assert matrix("--check", cwd=checkout, LANGGRAPH_DST_CACHE=cache).returncode == 125
    assert matrix("--output", "out", cwd=checkout, LANGGRAPH_DST_CACHE=cache).returncode == 125
    assert "Reproduced on 0 of" in (checkout / "out/RESULTS.md").read_text()
    assert committed(checkout) == before


def test_a_full_run_without_postgresql_is_stored_but_does_not_pass_ci(quick_checkout, server):
    checkout = quick_checkout
    shutil.rmtree(checkout / "matrix/candidates")
    code = "from matrix import cli, postgres; postgres.programs = lambda: None; exit(cli.main())"
    assert python("-c", code, cwd=checkout).returncode == 0
    stored = results.load(checkout / "matrix/results.json")
    assert (checkout / "RESULTS.md").read_text() == document.render(stored)
    assert "no PostgreSQL server" in document.render(stored)
    assert "passes all" in document.opening(stored)
    done = matrix("--check", "--only", "latest", "--require-postgres", cwd=checkout)
    assert "made without PostgreSQL" in done.stdout
    assert done.returncode == 1


def test_pips_choice_of_certificates_applies(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[global]\nuse-feature = truststore\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_USE_DEPRECATED", "legacy-certs")
    settings = index.pip("config", "list")
    assert "use-feature='truststore'" in settings
    assert "use-deprecated='legacy-certs'" in settings


def test_a_terminal_that_lacks_a_character_still_gets_the_table():
    done = matrix("--only", "1.0.0", PYTHONIOENCODING="latin-1")
    assert done.returncode == 0
    assert "| 1.0.0 | reproduced |" in done.stdout


@pytest.mark.parametrize("error", [KeyError("two\nlines"), MemoryError(), RecursionError()])
def test_an_unexpected_exception_is_one_line_and_no_verdict(error, monkeypatch, capsys):
    def fail(*_):
        raise error

    monkeypatch.setattr(verdicts, "of_release", fail)
    assert cli.main(["--only", "1.0.0"]) == 125
    *_, last = capsys.readouterr().err.splitlines()
    assert last.startswith(f"error: unexpected {type(error).__name__}")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_is_no_verdict():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "matrix", "--only", "1.0.0"]
        done = subprocess.run(command, cwd=ROOT, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 125
    assert done.stderr.endswith("No space left on device\n")


@pytest.mark.parametrize("damage", ["a package folder", "shared bytecode"])
def test_a_damaged_cache_heals(damage, tmp_path, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_DST_CACHE", str(tmp_path))
    survey(["2.0.0"], 1, grid=False)
    packages = environments.ensure(releases.lock("2.0.0")).site_packages
    if damage == "a package folder":
        shutil.rmtree(packages / "langchain_core")
    else:
        shutil.rmtree(packages.parents[2])
        for path in (tmp_path / "bytecode").iterdir():
            path.write_text("this is text")
    assert verdicts.errors(survey(["2.0.0"], 1, grid=False)) == []


def test_a_program_that_passes_a_server_goes_on_with_its_own_variables():
    arguments = ["--only", "1.0.0", "--postgres", f"postgresql://127.0.0.1:{closed_port()}/db"]
    code = (
        "import os; from matrix import cli; print('started', flush=True)\n"
        f"print(cli.main({arguments}), os.environ.get({postgres.VARIABLE!r}))"
    )
    done = python("-c", code, *arguments)
    assert (done.stdout.count("started"), done.stdout.splitlines()[-1]) == (1, "0 None")


@pytest.mark.parametrize(
    ("facts", "says"),
    [
        ({"graph": [{"not ran": "a typo"}]}, "broke the protocol"),
        ({"graph": [{"sent": {"type": "str", "text": ""}}]}, "broke the protocol"),
        ({"graf": []}, '"graf"'),
        ({"graph": []}, "sent no value"),
    ],
)
def test_a_probe_that_breaks_the_protocol_is_an_error_cell(checkout, facts, says):
    (checkout / "matrix/probes/resume.py").write_text(f"def observe(request): yield {facts}")
    done = matrix("--only", "2.0.0", cwd=checkout)
    assert done.returncode == 125
    assert says in done.stderr
    assert "| 2.0.0 | reproduced | error |" in done.stdout


def test_a_pin_is_read_however_it_is_spelled():
    lock = releases.Lock("x", "# note\nLangGraph_Checkpoint[a] == 1.0  # why\nb==2 ; os_name=='x'")
    assert (lock.pins(), len(lock.pins(conditional=True))) == ({(PACKAGE, "1.0")}, 2)
