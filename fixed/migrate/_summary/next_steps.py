"""What a summary tells the user to do next. Nearly every paragraph ends in a command to paste."""

from zoneinfo import ZoneInfo

from ..._shared.values.search import Found
from ..._shared.words import printable, short, shown_time
from ...containment import ContainmentError, recover
from .._log_name import has_lines, logs_passed_over, new_log
from .commands import CHOOSING_OPTIONS, NextCommands

_AS_A_PREVIEW = dict.fromkeys(["log", "write", "json"])
SENT_IN_UTC = "A time that was sent in UTC needs keep_instant: keep_wall would move it."


def both_policies(found: Found, zone: ZoneInfo) -> str | None:
    try:
        wall = recover(found.value, zone, on_mismatch="keep_wall").isoformat()
        instant = recover(found.value, zone, on_mismatch="keep_instant").isoformat()
    except ContainmentError:
        return None
    return (
        f"Some values do not fit their zone, such as {shown_time(found.text)} in {zone.key}. "
        "Add one of these:\n"
        f"    --drifted keep_wall     gives {shown_time(wall)}, the same time on the clock, "
        "as for an appointment\n"
        f"    --drifted keep_instant  gives {shown_time(instant)}, the same moment, "
        "as for a deadline"
    )


def name_the_fields(commands: NextCommands) -> str:
    return (
        "Nothing was written. Which fields are times on the clock of their thread's zone? Not an "
        "instant such as a\ncreated_at, nor a time in another place. Add --field 'NAME' for each "
        f"of them to this preview:\n{commands.like_this_one(write=False)}"
    )


def write(commands: NextCommands, policies: str | None) -> str:
    command = commands.like_this_one(write=True, log=commands.args.log or new_log())
    trial = "" if commands.args.thread else " To try one thread first, add --thread ID."
    title = (
        "Nothing was written. Back up, and deploy ZoneSerializer. Give it to a node cache too, and "
        "call graph.cache.clear(),\nwhich also clears whatever shares that cache. "
        f"Then run this.{trial}"
    )
    return "\n".join(filter(None, [title, command, policies]))


def way_back(commands: NextCommands, log: str | None) -> list[str]:
    if log is None or not has_lines(log):
        return []
    only_the_log = dict.fromkeys(CHOOSING_OPTIONS)
    command = commands.like_this_one(**only_the_log, **_AS_A_PREVIEW, undo=log)
    text = f"The changes are in the log {printable(log)}. To preview the way back:\n{command}"
    if earlier := ", then ".join(logs_passed_over(log)):
        text += f"\nAn earlier run may need undoing too, afterwards: {earlier}."
    return [text]


def preview_again(commands: NextCommands, log: str | None, policies: str | None) -> str:
    """Lead to the next preview. That keeps the log, so the next write goes to the same file."""
    title = "To preview all threads:" if commands.args.thread else "To preview the rest:"
    command = commands.like_this_one(thread=[], write=False, log=log)
    return "\n".join(filter(None, [title, command, policies]))


def utc_or_drift(shown_by: dict[str, str]) -> str:
    """`shown_by` has a thread for each field that holds true instants in UTC."""
    lines = [
        f"The field {short(field)} holds true instants in UTC, as thread {short(thread)} shows, "
        "whose zone is never at UTC."
        for field, thread in shown_by.items()
    ]
    lines += [
        'So the values under "UTC or drift" may be right or drifted. Decide for their threads:',
        "  If you know that some have drifted, migrate those first: give --thread for each, and a "
        "table of only those.",
        "  The rest need keep_instant. That makes any other drift permanent, so it comes last, "
        "once all else is settled.",
    ]
    return "\n".join(lines)


def preview_keep_instant(commands: NextCommands, log: str | None) -> str:
    command = commands.like_this_one(drifted="keep_instant", write=False, log=log)
    return f"keep_wall has nothing else to change. To preview keep_instant for the rest:\n{command}"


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
        **_AS_A_PREVIEW, drifted=None, replace_zone=None, excepted=excepted
    )
    return (
        "Only text is left, and old text stays in history. The fields that you did not name keep "
        f"their fixed offsets.\nThis shows what a next run would still read:\n{command} --live"
    )


def preview_with_the_answers(commands: NextCommands) -> str:
    return f"Add your answers to this preview:\n{commands.like_this_one(write=False)}"


def carry_out_the_undo(commands: NextCommands) -> str:
    return f"Nothing was written. This carries it out:\n{commands.like_this_one(write=True)}"
