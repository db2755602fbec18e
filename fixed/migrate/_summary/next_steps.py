"""What a summary tells the user to do next. Nearly every paragraph ends in a command to paste."""

from ..._shared.words import printable
from .._log_name import has_lines, logs_passed_over, new_log
from .commands import CHOOSING_OPTIONS, NextCommands

_AS_A_PREVIEW = dict.fromkeys(["log", "write", "json"])


def name_the_fields(commands: NextCommands) -> str:
    return (
        "Nothing was written. Which fields are times on the clock of their thread's zone? Not an "
        "instant such as a\ncreated_at, nor a time in another place. Add --field 'NAME' for each "
        f"of them to this preview:\n{commands.like_this_one(write=False)}"
    )


def write(commands: NextCommands, *, with_answers: bool) -> str:
    command = commands.like_this_one(write=True, log=commands.args.log or new_log())
    answers = ", with your answers" if with_answers else ""
    trial = "" if commands.args.thread else " To try one thread first, add --thread ID."
    return (
        "Nothing was written. Back up, and deploy ZoneSerializer. Give it to each node cache that "
        "was passed to compile(),\na subgraph's too, and call its clear(), which also clears "
        "whatever shares that cache. A RedisCache hides its\nerrors, so give that a new prefix. "
        f"Then run this{answers}.{trial}\n{command}"
    )


def way_back(commands: NextCommands, log: str | None) -> list[str]:
    if log is None or not has_lines(log):
        return []
    only_the_log = dict.fromkeys(CHOOSING_OPTIONS)
    command = commands.like_this_one(**only_the_log, **_AS_A_PREVIEW, undo=log)
    text = f"The changes are in the log {printable(log)}. To preview the way back:\n{command}"
    if earlier := ", then ".join(logs_passed_over(log)):
        text += f"\nAn earlier run may need undoing too, afterwards: {earlier}."
    return [text]


def preview_again(commands: NextCommands, log: str | None) -> str:
    """Lead to the next preview. That keeps the log, so the next write goes to the same file."""
    title = "To preview all threads:" if commands.args.thread else "To preview the rest:"
    return f"{title}\n{commands.like_this_one(thread=[], write=False, log=log)}"


def check_for_done(commands: NextCommands) -> str:
    left_out = "did not name" if commands.args.field else "excepted"
    who = "These threads are" if commands.args.thread else "You are"
    return (
        f"The fields that you {left_out} keep their fixed offsets. {who} done when this exits 0:\n"
        + commands.like_this_one(**_AS_A_PREVIEW)
    )


def audit_what_is_live(commands: NextCommands, other_positions: list[str]) -> str:
    excepted = [*commands.args.excepted, *other_positions]
    command = commands.audit_like_this_one(
        **_AS_A_PREVIEW, drifted=None, drifted_utc=None, replace_zone=None, excepted=excepted
    )
    return (
        "Only text is left, and old text stays in history. The fields that you did not name keep "
        f"their fixed offsets.\nThis shows what a next run would still read:\n{command} --live"
    )


def preview_with_the_answers(commands: NextCommands) -> str:
    """Leave out the answer on UTC, so that an added field is asked about too."""
    drifted = commands.args.drifted
    if commands.args.drifted_utc and drifted == "keep_instant":  # it would answer in its place
        drifted = None
    command = commands.like_this_one(write=False, drifted=drifted, drifted_utc=None)
    return f"Add your answers to this preview:\n{command}"


def carry_out_the_undo(commands: NextCommands) -> str:
    return f"Nothing was written. This carries it out:\n{commands.like_this_one(write=True)}"
