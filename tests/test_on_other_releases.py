"""The copied files and the script, beside a patched or an older release of something."""

import shutil

import pytest
from helpers import EVIDENCE, ROOT, alone, matrix, python, reload

from fixed.containment import OffsetMismatchError, unpack
from matrix import environments, releases
from matrix.judge import patches
from matrix.judge.inputs import OLD_RULES
from matrix.releases import Lock


def test_repro_prints_the_evidence_when_pasted_anywhere(buggy, tmp_path):
    script = shutil.copy(ROOT / "repro/repro.py", tmp_path)
    done = python(script, cwd=tmp_path, executable=buggy.python, TZ="Asia/Tokyo")
    assert (done.stdout.splitlines()[1:], done.returncode) == (EVIDENCE, 0)


def test_repro_says_fixed_on_a_fixed_serializer(patched, buggy):
    done = python("repro/repro.py", executable=buggy.python, PYTHONPATH=patched)
    assert done.stdout.endswith("09:00:00-04:00\nfold= 1 -> 1\nFIXED\n")
    assert done.returncode == 1


WRITE = """
from datetime import datetime, timezone
from zoneinfo import ZoneInfo
from dataclasses import dataclass
from pydantic import BaseModel
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from fixed.serializer import ZoneSerializer

class Subclass(ZoneInfo): pass
class Model(BaseModel): at: list
@dataclass
class Data: at: object

wall = datetime(2026, 11, 1, 1, 30, 0, 5)
zones = [None, timezone.utc, ZoneInfo("UTC"), ZoneInfo("America/New_York"), Subclass("Asia/Tokyo")]
values = [wall.replace(tzinfo=zone, fold=fold) for zone in zones for fold in (0, 1)]
for serde in (JsonPlusSerializer(), ZoneSerializer()):
    stored = serde.dumps_typed(Data([Model(at=values), {values[-1]}, "\\ud7ff"]))
    got = serde.loads_typed(stored).at[0].at
    print(stored[1].hex(), [(v.isoformat(), str(v.tzinfo), v.fold) for v in got])
"""


def test_zone_serializer_writes_and_reads_as_the_patch_does_and_on_top_of_any_candidate(
    buggy, sdist, patched, tmp_path
):
    def stock_and_ours(package=""):
        return python("-c", WRITE, executable=buggy.python, PYTHONPATH=package).stdout.splitlines()

    stock, ours = stock_and_ours()
    assert stock_and_ours(patched) == [ours, ours] != [stock, ours]
    for patch in ROOT.glob("matrix/candidates/*.patch"):
        package, _ = patches.apply(patch, sdist, tmp_path / patch.stem)
        assert stock_and_ours(package)[1] == ours


JSON_FALLBACK = """
from datetime import datetime
from zoneinfo import ZoneInfo
from fixed.serializer import ZoneSerializer
print(ZoneSerializer().dumps_typed(["\\ud800", datetime.now(ZoneInfo("Asia/Tokyo"))])[0])
"""


def test_up_to_2_1_2_a_lone_surrogate_falls_back_to_json_and_zone_serializer_says_so():
    done = python(
        "-c", JSON_FALLBACK, executable=environments.ensure(releases.lock("2.1.2")).python
    )
    assert done.stdout == "json\n"
    assert "cannot keep the zone" in done.stderr
    code = f"try: exec({JSON_FALLBACK!r})\nexcept TypeError: print('refused')"
    done = python("-c", code, executable=environments.ensure(releases.lock("3.0.0")).python)
    assert done.stdout == "refused\n"


def test_a_value_written_under_older_rules_is_not_shifted_silently():
    code = "print(*pack(datetime(2023, 4, 15, 9, tzinfo=ZoneInfo('America/Mexico_City'))).values())"
    instant, zone, fold = alone(code, environments.ensure(OLD_RULES).site_packages).split()
    with pytest.raises(OffsetMismatchError, match=r"08:00:00-06:00.*09:00:00-06:00"):
        unpack(reload({"instant": instant, "zone": zone, "fold": int(fold)}))


def test_a_dateutil_2_zone_is_refused_for_want_of_a_key():
    old = environments.ensure(Lock("dateutil", "python-dateutil==2.9.0.post0\nsix==1.17.0\n"))
    code = "import dateutil.tz as z; pack(datetime(2026, 3, 7, tzinfo=z.gettz('Asia/Tokyo')))"
    assert "without an IANA key" in alone(code, old.site_packages)


def test_the_matrix_notices_a_drop_in_that_destroys_a_bytearray(checkout):
    shutil.copy(ROOT / "matrix/locks/2.0.22.txt", checkout / "matrix/locks")
    assert matrix("--only", "2.0.22", cwd=checkout).stdout.splitlines()[2].endswith("| kept |")
    with (checkout / "fixed/serializer.py").open("a") as file:
        file.write(
            "_writer._msgpack_default = lambda o: 37 if type(o) is bytearray else _encode(o)"
        )
    done = matrix("--only", "2.0.22", cwd=checkout)
    assert "not the stock bytes for: bytearray" in done.stdout
    assert done.returncode == 125
