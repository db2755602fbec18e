"""`nox -s sweep`: the raw datetime, the published form and ours, around every transition."""

from . import releases, verdicts
from .probing import probe
from .processes import CannotTest, Failed


def main() -> int:
    lock = releases.lock(releases.versions()[-1])
    try:
        sweep = probe(lock, "sweep", seconds=600).required["sweep"]
    except Failed as error:
        raise CannotTest(f"the sweep did not run: {error}") from None
    print(f"{releases.PACKAGE} {lock.name}, tzdata {lock.pin('tzdata')}")
    print(f"{sweep['cases']:,} cases in {sweep['zones']} zone keys")
    for name, tally in sweep["forms"].items():
        print(f"{name}: {tally['failures']:,} failures")
        if tally["failures"]:
            print(f"  such as {tally['input']} -> {verdicts.outcome(tally['trip'])}")
    return 1 if sweep["forms"]["pack and unpack"]["failures"] or not sweep["cases"] else 0
