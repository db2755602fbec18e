"""What `python -m matrix` does: regenerate, check, or judge one candidate."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import environments, files, postgres, releases, verdicts
from . import results as stored
from .judge import bases, checks, evidence
from .processes import CannotTest
from .releases import IN_CHECKOUT, PACKAGE, ROOT
from .report import candidates, document, reach
from .report import releases as tables
from .report.markdown import blocks
from .results import Results, Verdict
from .survey import results_of, run_releases, survey
from .text import printable

COMMITTED = ROOT / "matrix" / "results.json"
COULD_NOT_TEST = 125


def stored_candidates() -> dict[str, str]:
    others = sorted(ROOT.glob("matrix/candidates/*.patch"), key=lambda path: path.stem)
    patches = [ROOT / "fixed" / "upstream.patch", *others]
    return {str(path.relative_to(ROOT)): str(path) for path in patches}


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _mention_missing_server() -> None:
    if not postgres.available():
        _say(f"The PostgreSQL cells were not run. {postgres.HOW_TO_GET}")


def full_run(workers: int) -> Results:
    """What `nox -s matrix` measures. `regenerate` stores it, and `check` compares it."""
    with evidence.Trial(stored_candidates(), workers, with_newest=True) as trial:
        # The candidates write first, so that each release can read their bytes in its one run.
        exchange = trial.write()
        observed, grid = run_releases(
            releases.versions(), workers, grid=True, exchange=exchange, server=trial.server
        )
        judgements = checks.judge_all(trial.examine(observed, grid))
    return replace(results_of(observed, grid), judgements=judgements)


def _measure(only: Sequence[str], workers: int) -> tuple[Results, list[str]]:
    if only:
        results = survey(only, workers, grid=releases.lock("extras").pin(PACKAGE) in only)
        grid = reach.grid(results.reach) if results.reach else ""
        print(blocks(tables.full(results.releases), grid))
    else:
        results = full_run(workers)
        print(blocks(document.opening(results), tables.reasons(results.releases)))
    if results.reach:
        _mention_missing_server()
    errors = verdicts.errors(results)
    for error in errors:
        _say(printable(error))
    return results, errors


def regenerate(only: Sequence[str], workers: int, output: Path | None) -> int:
    results, errors = _measure(only, workers)
    status = COULD_NOT_TEST if errors else 0
    if only and not output:
        return status
    if errors and not output:
        _say("The run has errors, so the earlier results stay as they are.")
        output = environments.cache() / "failed-run"
    if output:
        data, page = output / "results.json", output / "RESULTS.md"
    elif IN_CHECKOUT:
        data, page = COMMITTED, ROOT / "RESULTS.md"
    else:
        data, page = Path("results.json"), Path("RESULTS.md")
    files.replace({data: stored.dumps(results), page: document.render(results)})
    _say(f"Wrote {printable(str(page))} and {printable(str(data))}.")
    return status


def check(only: Sequence[str], workers: int, *, require_postgres: bool = False) -> int:
    committed = stored.load(COMMITTED)
    results, errors = _measure(only, workers)
    differences, not_compared = verdicts.compare(committed, results, whole=not only)
    if not_compared:
        print(f"\nNot compared, for want of PostgreSQL ({len(not_compared)} cells):\n")
        print(*(f"- {printable(name)}" for name in not_compared), sep="\n")
        if require_postgres:
            differences.append("the committed results were made without PostgreSQL")
    if differences:
        print("\nDifferences from the committed results:\n")
        print(*(f"- {printable(difference)}" for difference in differences), sep="\n")
    else:
        print("\nNo difference from the committed results.")
    if errors and not verdicts.any_changed(committed, results):
        return COULD_NOT_TEST
    return 1 if differences else 0


def judge(source: str, workers: int, output: Path | None) -> int:
    gathered = evidence.gather({printable(source): source}, workers)
    if refusal := gathered.candidates[0].refusal:
        raise CannotTest(f"cannot judge {printable(source)}: {refusal}")
    judgements = checks.judge_all(gathered)
    text = candidates.side_by_side(judgements, newest=bases.newest())
    _mention_missing_server()
    print(text)  # it ends with the verdict, so nothing may follow
    if output:
        files.replace({output / "candidate.md": text + "\n"})
    if judgements[-1].having(Verdict.FAILS):
        return 1
    return COULD_NOT_TEST if judgements[-1].having(Verdict.ERROR, Verdict.NOT_RUN) else 0
