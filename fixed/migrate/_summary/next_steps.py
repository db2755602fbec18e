"""What a summary tells the user to do next. Nearly every paragraph ends in a command to paste."""

from zoneinfo import ZoneInfo

from ..._shared.words import printable
from ..._shared.zones.fit import POLICIES
from .._log_name import has_lines, logs_passed_over, new_log
from .commands import CHOOSING_OPTIONS, NextCommands

_AS_A_PREVIEW = dict.fromkeys(["log", "write", "json"])
ONLY_WHAT_IS_SETTLED = (
    "Nothing was written. While a question is open, --write would change only what is settled."
)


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
        "Nothing was written. First back up, deploy ZoneSerializer, give it to each cache=, and "
        "clear those caches.\nSee steps 1 and 2 of docs/migration.md. "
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


def preview_again(commands: NextCommands, log: str | None, zone: ZoneInfo | None) -> str:
    """Lead to the next preview. That keeps the log, so the next write goes to the same file."""
    title = "To preview all threads:" if commands.args.thread else "To preview the rest:"
    if commands.args.thread and zone:
        title = (
            f"This gives {zone.key} to every thread, so run it only if that is every user's zone.\n"
            f"Otherwise put --zones FILE in place of --zone. {title}"
        )
    return f"{title}\n{commands.like_this_one(thread=[], write=False, log=log)}"


def check_for_done(commands: NextCommands) -> str:
    left_out = "did not name" if commands.args.field else "excepted"
    who = "These threads are" if commands.args.thread else "You are"
    return (
        f"The fields that you {left_out} keep their fixed offsets. {who} done when this exits 0:\n"
        + commands.like_this_one(**_AS_A_PREVIEW)
    )


def audit_what_is_live(commands: NextCommands) -> str:
    command = commands.audit_like_this_one(
        **_AS_A_PREVIEW, drifted=None, drifted_utc=None, replace_zone=None
    )
    return (
        "Only text is left, and old text stays in history. The fields that you did not name keep "
        f"their fixed offsets.\nThis shows what a next run would still read:\n{command} --live"
    )


def has_a_policy(commands: NextCommands) -> bool:
    return commands.args.drifted in POLICIES or commands.args.drifted_utc is not None


def preview_with_the_answers(commands: NextCommands, *, asks_about_fields: bool) -> str:
    if asks_about_fields and has_a_policy(commands):  # and so no file of answers
        command = commands.like_this_one(write=False, drifted=None, drifted_utc=None)
        return (
            "Add your answers to this preview. It leaves out your policy, which may not hold for "
            f"an added field:\n{command}"
        )
    return f"Add your answers to this preview:\n{commands.like_this_one(write=False)}"


def carry_out_the_undo(commands: NextCommands) -> str:
    return f"Nothing was written. This carries it out:\n{commands.like_this_one(write=True)}"
