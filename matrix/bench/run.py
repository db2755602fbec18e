"""Choose the benchmarks and print their lines."""

import os
import platform
from collections.abc import Iterator, Sequence

from .. import releases
from ..probing import probe
from ..processes import CannotTest, Failed
from . import audit_speed, matrix_speed


def _figures(name: str) -> dict[str, float]:
    newest = releases.lock(releases.versions()[-1])
    return probe(newest, f"matrix.bench.probes.{name}").required["figures"]


def _containment() -> Iterator[str]:
    times = _figures("containment_speed")
    for value in ("09:00", "the second 01:30"):
        ours, theirs = times[f"{value}, pack and unpack"], times[f"{value}, published form"]
        yield f"{value}: {ours:.1f} µs, XBSTACK's workaround {theirs:.1f} µs, {ours / theirs:.2f}×"


def _serializer() -> Iterator[str]:
    times = _figures("serializer_speed")
    for state in ("50 messages and one datetime", "1,000 models with a datetime each"):
        ours, stock = times[f"{state}, ZoneSerializer"], times[f"{state}, JsonPlusSerializer"]
        yield f"{state}: {ours:,.0f} µs, stock {stock:,.0f} µs, {ours / stock:.2f}×"


BENCHMARKS = {
    "serializer": _serializer,
    "containment": _containment,
    "audit": audit_speed.compare,
    "matrix": matrix_speed.compare,
}


def main(names: Sequence[str]) -> int:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        raise CannotTest(f"no benchmark {unknown[0]!r}. Choose from: {', '.join(BENCHMARKS)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in names or BENCHMARKS:
        try:
            for line in BENCHMARKS[name]():
                print(f"{name}: {line}", flush=True)
        except Failed as error:
            raise CannotTest(f"{name}: {error}") from None
    return 0
