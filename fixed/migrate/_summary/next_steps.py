"""What a summary tells the user to do next. Each paragraph ends in a command to paste."""

import os
from zoneinfo import ZoneInfo

from ..._shared.values.search import Found
from ..._shared.words import printable, shown_time
from ...containment import ContainmentError, recover
from .._log_name import new_log
from .commands import CHOOSING_OPTIONS, NextCommands
from .unnamed_fields import DoneTest

_ONLY_TO_LOOK = dict.fromkeys(["drifted", "replace_zone", "log", "write", "json"])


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
        f"of them to this preview:\n{commands.like_this_one()}"
    )


def write(commands: NextCommands, policies: str | None) -> str:
    command = commands.like_this_one(write=True, log=commands.args.log or new_log())
    trial = "" if commands.args.thread else " To try one thread first, add --thread ID."
    title = (
        "Nothing was written. Back up, and deploy ZoneSerializer. Give it to a node cache too, and "
        f"call graph.clear_cache().\nThen run this.{trial}"
    )
    return "\n".join(filter(None, [title, command, policies]))


def after_a_write(commands: NextCommands, log: str | None) -> list[str]:
    path = os.path.expanduser(log or "")
    if not (os.path.isfile(path) and os.path.getsize(path)):
        return []
    only_the_log = dict.fromkeys(CHOOSING_OPTIONS)
    command = commands.like_this_one(**only_the_log, undo=log, log=None, write=False, json=False)
    return [f"The changes are in the log {printable(log)}. To preview the way back:\n{command}"]


def preview_again(commands: NextCommands, log: str | None, policies: str | None) -> str:
    """Lead to the next preview. That keeps the log, so the next write goes to the same file."""
    title = "To preview all threads:" if commands.args.thread else "To preview the rest:"
    command = commands.like_this_one(thread=[], write=False, log=log)
    return "\n".join(filter(None, [title, command, policies]))


def check_for_done(commands: NextCommands, test: DoneTest) -> str:
    command = commands.like_this_one(**_ONLY_TO_LOOK, field=test.fields, excepted=test.exceptions)
    who = "These threads are" if commands.args.thread else "You are"
    check = ". Check that each --except is a field that you mean to leave"
    return f"{who} done when this exits 0{check if test.exceptions else ''}:\n{command}"


def audit_what_is_live(commands: NextCommands) -> str:
    return (
        "Only text is left, and old text stays in history. This shows what a next run would still "
        f"read:\n{commands.audit_like_this_one(**_ONLY_TO_LOOK)} --live"
    )


def carry_out_the_undo(commands: NextCommands) -> str:
    return f"Nothing was written. This carries it out:\n{commands.like_this_one(write=True)}"
