"""`nox -s sweep`: each way of storing a datetime, in every zone and around every transition."""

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
    failures = {form: one["failures"] + one["idle_folds"] for form, one in sweep["forms"].items()}
    for form, tally in sweep["forms"].items():
        print(
            f"{form}: {failures[form] - tally['in_gaps']:,} failures, and {tally['in_gaps']:,} "
            "that keep their instant at a wall time inside a DST gap, which does not exist"
        )
        if "trip" in tally:
            print(f"  such as {tally['input']} -> {verdicts.outcome(tally['trip'])}")
    if not sweep["cases"]:
        raise CannotTest("the sweep found no case")
    return 1 if failures["pack and unpack"] or failures["ZoneSerializer"] else 0
