import os
import re
import shlex
import socket
import subprocess
import sys
import time
from datetime import datetime, timedelta, tzinfo
from importlib.resources import files
from pathlib import Path
from zoneinfo import ZoneInfo

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

ROOT = Path(__file__).resolve().parent.parent
NEW_YORK = ZoneInfo("America/New_York")
MORNING = datetime(2026, 3, 7, 9, tzinfo=NEW_YORK)
REPEATED = datetime(2026, 11, 1, 1, 30, tzinfo=NEW_YORK, fold=1)

EVIDENCE = [
    "before_tz= zoneinfo.ZoneInfo(key='America/New_York')",
    "after_tz= datetime.timezone(datetime.timedelta(days=-1, seconds=68400))",
    "equal= True",
    "before_plus1= 2026-03-08 09:00:00-04:00",
    "after_plus1= 2026-03-08 10:00:00-04:00",
    "fold= 1 -> 0",
    "REPRODUCED",
]


class HomeMade(tzinfo):
    """It answers without a date too, although its clocks change in June."""

    def __init__(self, minutes_in_june=60):
        self.minutes_in_june = minutes_in_june

    def utcoffset(self, value):
        return timedelta(hours=2) + self.dst(value)

    def dst(self, value):
        return timedelta(minutes=self.minutes_in_june if value and value.month == 6 else 0)


class NeedsADate(tzinfo):
    def utcoffset(self, value):
        return timedelta(hours=value.month)


def labelled(key, label):
    """The zone's rules under another key, or under none."""
    with (files("tzdata") / "zoneinfo" / key).open("rb") as file:
        return ZoneInfo.from_file(file, key=label)


def facets(value):
    """Wall clock and offset, zone key, fold."""
    return value.isoformat(), getattr(value.tzinfo, "key", None), value.fold


def degraded(value):
    """What the bug makes of a value, built directly, so that a test's input needs no bug."""
    return datetime.fromisoformat(value.isoformat())


def reload(value, serde=None):
    serde = serde or JsonPlusSerializer()
    return serde.loads_typed(serde.dumps_typed(value))


HAS_THE_BUG = reload(MORNING).tzinfo is not NEW_YORK  # of the installed release


def thread(name="1"):
    return {"configurable": {"thread_id": name}}


def python(*arguments, cwd=ROOT, executable=sys.executable, **env):
    done = subprocess.run(
        [executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in env.items()},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
    return done


def alone(code, *paths, zone_folder=""):
    """Run the containment with the standard library, these folders, and no zone data but theirs."""
    imports = "from containment import *; from datetime import *; from zoneinfo import *\n"
    guarded = f"{imports}try: {code}\nexcept ContainmentError as error: print(error)"
    path = os.pathsep.join(map(str, (ROOT / "fixed", *paths)))
    return python("-S", "-c", guarded, PYTHONPATH=path, PYTHONTZPATH=zone_folder).stdout


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands_in(summary):
    return re.findall(r"(?m)^    (.*(?:fixed.migrate|langgraph-dst-migrate) .*)", summary)


def asked_about(summary):
    return re.findall(r"(?m)^    (\S+)  ", summary.partition("Did you forget")[2])


def ready_exceptions(summary):
    """The options that it offers for raw bytes."""
    found = re.findall(r"(--except \S*__bytes__:.*?) leaves out", summary)
    return shlex.split(found[0]) if found else []


def table_in(summary):
    """Each row's cells that are not empty. An example on a line of its own is left out."""
    head, *lines = re.search(r"(?ms)^field .*?(?=\n\n)", summary)[0].splitlines()
    _, *titles = re.split(r"  +", head)
    table, name = {}, None
    for line in lines:
        if line[0] != " " or re.match(r" +[\d,-]+  ", line):
            first, *cells = re.split(r"  +", line, maxsplit=len(titles))
            name = first or name
            table[name] = {
                title: cell if title == "example" else int(cell.replace(",", ""))
                for title, cell in zip(titles, cells, strict=False)
                if cell != "-"
            }
    return table


def how_to_open(saver):
    """The manual's expression that opens this kind of saver, and the statement that follows."""
    row = rf"\| `{saver.__name__}` \| `(.*?)` \| (?:`(.*)`|–) \|"
    return re.search(row, (ROOT / "docs/containment.md").read_text()).groups("")


def matrix(*arguments, **options):
    return python("-m", "matrix", *arguments, **options)


def committed(checkout):
    return [(checkout / name).read_bytes() for name in ("RESULTS.md", "matrix/results.json")]


def closed_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def commit_all(folder, branch="main"):
    """Make the folder a git repository, and return its URL as pip takes it."""
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (f"init -q -b {branch}", "add -A", "commit -qm test"):
        subprocess.run([*git, *command.split()], check=True)
    return f"git+{folder.as_uri()}"


def recipe(name):
    """The manual's example that defines this type or class, as it is printed."""
    definition = re.compile(rf"(?m)^(class {name}\(|{name} = )")
    (found,) = filter(definition.search, examples("docs/containment.md"))
    return found
