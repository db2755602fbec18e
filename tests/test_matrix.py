"""The matrix as a command, on real releases."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import psutil
import psycopg
import pytest
from helpers import ROOT, closed_port, committed, eventually, matrix, python

from matrix import cli, environments, postgres, probing, releases, results, verdicts
from matrix.probes.sweep import transitions
from matrix.releases import PACKAGE, Lock
from matrix.results import Verdict
from matrix.survey import survey

HANG = "import time; open({!r}, 'w').close(); time.sleep(600)"


def rows(folder):
    return {row.version: row for row in results.load(folder / "results.json").releases}


def test_every_lock_pins_its_release_and_the_one_tzdata():
    wanted = Lock("requirements", (ROOT / "requirements.txt").read_text())
    newest = releases.versions()[-1]
    for name in [*releases.versions(), "extras"]:
        lock = releases.lock(name)
        assert lock.pin(PACKAGE) == (newest if name == "extras" else name)
        assert lock.pin("tzdata") == wanted.pin("tzdata")
        assert "://" not in lock.text
    assert wanted.pin(PACKAGE) == newest
    assert releases.lock("extras").pin("redis") is None


def test_two_runs_at_once_write_the_same_bytes_whatever_the_callers_variables(checkout, patched):
    before, hostile = committed(checkout), {"TZ": "Asia/Tokyo", "PYTHONPATH": patched}

    def run(name, env):
        cache = checkout.parent / "cache"
        arguments = ("--only", "1.0.9", "--only", "2.0.0", "--output", name)
        return matrix(*arguments, cwd=checkout, LANGGRAPH_DST_CACHE=cache, **env)

    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(run, "ab", [{}, hostile]))
    assert [done.returncode for done in runs] == [0, 0]
    assert "| 2.0.0 | reproduced | reproduced | kept | kept |" in runs[0].stdout
    assert "[2/2]" in runs[0].stderr
    for name in ("results.json", "RESULTS.md"):
        assert (checkout / "a" / name).read_bytes() == (checkout / "b" / name).read_bytes()
    assert committed(checkout) == before


@pytest.mark.parametrize(
    ("lock", "says"),
    [
        (f"{PACKAGE}==0.0.999\n", "no environment"),
        (f"{PACKAGE}==1.0.9\ntzdata==2022.5\n", "No module named"),
        (releases.lock("1.0.8").text, "1.0.8 is installed in place of 1.0.9"),
    ],
    ids=["does not install", "does not import", "another release"],
)
def test_a_broken_release_is_an_error_row_and_stops_no_other(checkout, lock, says):
    (checkout / "matrix/locks/1.0.9.txt").write_text(lock)
    done = matrix("--only", "1.0.9", "--only", "2.0.0", "--output", "out", cwd=checkout)
    broken, sound = rows(checkout / "out").values()
    assert done.returncode == 125
    assert broken.serializer.verdict is Verdict.ERROR
    assert says in broken.serializer.reason
    assert sound.graph.verdict is Verdict.REPRODUCED


@pytest.fixture
def own_cache(empty_cache, monkeypatch):
    monkeypatch.setenv("LANGGRAPH_DST_CACHE", str(empty_cache))
    return environments.ensure(releases.lock("2.0.0"))


def test_a_hanging_probe_is_an_error_and_keeps_what_it_had_seen(own_cache, tmp_path, monkeypatch):
    module = own_cache.site_packages / "langgraph/checkpoint/sqlite/__init__.py"
    probing.probe(own_cache, "scripts")  # compile, so that the scripts are well within the limit
    module.unlink()  # it is a link into uv's cache
    module.write_text(HANG.format(str(tmp_path / "hangs")))
    monkeypatch.setattr(probing, "SECONDS", 5)
    (row,) = survey(["2.0.0"], 1, grid=False).releases
    assert row.graph.verdict is Verdict.ERROR
    assert "no answer within 5 seconds" in row.graph.reason
    assert row.serializer.verdict is Verdict.REPRODUCED


def test_an_environment_that_left_its_pins_is_an_error_and_is_rebuilt(own_cache):
    next(own_cache.site_packages.glob("tzdata-*/METADATA")).unlink()
    first, second = (survey(["2.0.0"], 1, grid=False) for _ in range(2))
    assert "the lock pins tzdata" in verdicts.errors(first)[0]
    assert verdicts.errors(second) == []


def test_a_half_made_environment_is_rebuilt(own_cache):
    own_cache.ready.unlink()
    (own_cache.site_packages / "langgraph").rename(own_cache.site_packages / "half")
    assert verdicts.errors(survey(["2.0.0"], 1, grid=False)) == []


def test_check_passes_and_then_fails_on_a_changed_verdict(checkout):
    assert matrix("--check", "--only", "2.0.0", cwd=checkout).returncode == 0
    path = checkout / "matrix/results.json"
    data = json.loads(path.read_text())
    next(r for r in data["releases"] if r["version"] == "2.0.0")["graph"]["verdict"] = "fixed"
    path.write_text(json.dumps(data))
    before = committed(checkout)
    done = matrix("--check", "--only", "2.0.0", cwd=checkout)
    assert "- 2.0.0 / graph resume: fixed -> reproduced" in done.stdout
    assert done.returncode == 1
    assert committed(checkout) == before


@pytest.mark.parametrize("text", ["{", '{"format": 2}'])
def test_check_refuses_results_that_it_cannot_read(checkout, text):
    (checkout / "matrix/results.json").write_text(text)
    done = matrix("--check", cwd=checkout)
    assert done.returncode == 125
    assert "results.json is not in format 1" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--only", "2.0.11"], "Nearest: 2.0.10, 2.0.12"),
        (["--only", "lastest"], "Nearest: latest"),
        (["--jobs", "0"], "from 1 up"),
        (["--check", "--output", "x"], "writes nothing"),
        (["--only", "2.0.0", "--output", "."], "leave the committed results alone"),
        (["--postgress", "postgresql://me:hunter2@127.0.0.1/db"], "://***@"),
    ],
)
def test_bad_arguments_get_a_message(arguments, says):
    done = matrix(*arguments)
    assert done.returncode == 2
    assert says in done.stderr


def alive(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                yield process


def start_hanging_grid(checkout, *options):
    flag = checkout / "hangs"
    (checkout / "matrix/probes/grid.py").write_text(HANG.format(str(flag)))
    command = ("-m", "nox", "-s", "matrix", "--", *options)
    run = psutil.Popen([sys.executable, *command], cwd=checkout, stderr=subprocess.PIPE, text=True)
    eventually(flag.exists)
    return run


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_the_results_whole_and_no_child_or_server(checkout, server, number):
    before = committed(checkout)
    run = start_hanging_grid(checkout, "--only", "latest", "--jobs", "1")
    children = run.children(recursive=True)
    data = next(child for child in alive(children) if child.name() == "postgres").cwd()
    run.send_signal(number)
    assert "Traceback" not in run.communicate(timeout=60)[1]
    assert run.returncode != 0
    eventually(lambda: not list(alive(children)))
    assert not os.path.exists(data)
    assert committed(checkout) == before


def schemas(server):
    with psycopg.connect(server) as connection:
        names = connection.execute("SELECT nspname FROM pg_namespace").fetchall()
        return names, connection.execute("SELECT count(*) FROM pg_class").fetchone()


def test_a_given_servers_password_is_in_no_process_list_and_a_kill_drops_the_schema(
    checkout, server, monkeypatch
):
    before, password = schemas(server), re.search(r":(\w+)@", server)[1]
    monkeypatch.setenv(postgres.VARIABLE, server)
    run = start_hanging_grid(checkout, "--only", "latest", "--jobs", "1")
    for process in alive([run, *run.children(recursive=True)]):
        with suppress(psutil.NoSuchProcess):
            assert password not in " ".join(process.cmdline())
    assert schemas(server) != before
    run.kill()
    assert password not in run.communicate()[1]
    eventually(lambda: schemas(server) == before)


def test_the_grid_runs_on_a_given_server_and_leaves_it_as_it_was(server, quick_checkout):
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute('CREATE DATABASE "x@y"')
    address = f"{server.rpartition('/')[0]}/x%40y"
    before, options = schemas(address), ("--only", "latest", "--output", "out")
    assert matrix(*options, cwd=quick_checkout, LANGGRAPH_DST_POSTGRES=address).returncode == 0
    fresh = results.load(quick_checkout / "out/results.json").reach.grid
    assert set(fresh) <= set(results.load(ROOT / "matrix/results.json").reach.grid)
    assert any(cell.column == "PostgreSQL async" for cell in fresh)
    assert schemas(address) == before


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2", "hun%ter2"])
def test_a_server_that_cannot_be_reached_is_an_error(password):
    uri = f"postgresql://me:{password}@127.0.0.1:{closed_port()}/db"
    done = matrix("--only", "latest", "--jobs", "1", "--postgres", uri)
    assert done.returncode == 125
    assert "cannot use the PostgreSQL server" in done.stderr
    assert "ter2" not in done.stdout + done.stderr


def test_without_postgresql_its_cells_are_not_run_and_not_compared(
    monkeypatch, capsys, quick_probes
):
    monkeypatch.setattr(probing, "PROBES", quick_probes)
    monkeypatch.setattr(postgres, "programs", lambda: None)
    assert cli.main(["--require-postgres"]) == 125
    assert cli.main(["--only", "latest", "--check"]) == 0
    out, err = capsys.readouterr()
    assert "| within one run | kept | kept | kept | not run | not run | not run |" in out
    assert "- stores / PostgreSQL / packed" in out.partition("Not compared")[2]
    assert "apt-get install postgresql" in err


def test_refresh_writes_a_missing_lock_and_repins_the_rest(checkout):
    locks = checkout / "matrix/locks"
    (locks / "1.0.13.txt").write_text("")  # yanked
    (locks / "2.0.0.txt").write_text(
        re.sub("tzdata==.*", "tzdata==2022.5", releases.lock("2.0.0").text)
    )
    few = ["1.0.0", *(path.stem for path in locks.glob("[0-9]*") if path.stem != "1.0.13")]
    code = (
        "from matrix import refresh; real = refresh.published()\n"
        f"refresh.published = lambda: [v for v in real if v in {[*few, '1.0.13']}]\n"
        "exit(refresh.main())"
    )
    (checkout / "uv.toml").write_text('[pip]\noutput-file = "theirs.txt"\nemit-index-url = true')
    assert python("-c", code, cwd=checkout).returncode == 0
    assert not (checkout / "theirs.txt").exists()
    assert "://" not in (locks / "1.0.0.txt").read_text()
    assert {path.stem for path in locks.iterdir()} == {*few, "extras"}
    assert (locks / "2.0.0.txt").read_text() == releases.lock("2.0.0").text
    written = Lock("1.0.0", (locks / "1.0.0.txt").read_text())
    assert (written.pin(PACKAGE), written.pin("langgraph")) == ("1.0.0", None)


@pytest.mark.parametrize("key", ["America/New_York", "Africa/Casablanca", "Europe/Dublin", "UTC"])
def test_the_sweep_finds_every_change_that_a_daily_scan_finds(key):
    start = datetime(1970, 1, 1, tzinfo=UTC)
    days = range((start.replace(year=2038) - start).days + 1)
    offsets = [(start + timedelta(day)).astimezone(ZoneInfo(key)).utcoffset() for day in days]
    jumps = [
        offsets[day] - offsets[day - 1] for day in days[1:] if offsets[day] != offsets[day - 1]
    ]
    assert [after - before for before, after in transitions(key)] == jumps
