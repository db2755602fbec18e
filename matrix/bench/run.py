"""Choose the benchmarks and print their lines."""

import os
import platform
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from .. import releases
from ..probing import probe
from ..processes import CannotTest, Failed
from . import audit_speed, matrix_speed


def _measure(name: str, baseline: str) -> Iterator[str]:
    newest = releases.lock(releases.versions()[-1])
    observed = probe(newest, "matrix.bench.probes.workarounds", request={"benchmark": name})
    times = observed.required["figures"]
    for label, ours in times.items():
        if theirs := times.get(f"baseline of {label}"):
            yield f"{label}: {ours:,.1f} µs, {baseline} {theirs:,.1f} µs, {ours / theirs:.2f}×"


BENCHMARKS: dict[str, Callable[[], Iterator[str]]] = {
    "serializer": partial(_measure, "serializer", "stock"),
    "containment": partial(_measure, "containment", "XBSTACK's workaround"),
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
