"""What the user can do about raw bytes, which may be an image or a value that was compressed."""

from enum import Enum, auto

from ..fields.names import Field, as_option, pasteable
from ..fields.patterns import BYTES
from ..words import printable
from .columns import Unjudged
from .counts import MOST_GROUPS
from .field_rows import FieldRows

WARNING = "If your serializer compresses or encrypts, they may hold datetimes."


class _Mark(Enum):
    IN_PLACE_OF_A_VALUE = auto()


def note_in_place_of_a_value(rows: FieldRows, field: Field) -> None:
    rows.of(field).marks.add(_Mark.IN_PLACE_OF_A_VALUE)


def advice(rows: FieldRows) -> list[str]:
    """Offer a pattern that takes bytes alone. The row's own name would take its datetimes too."""
    with_bytes = {name: row for name, row in rows.by_name().items() if row.cells[Unjudged.BYTES]}
    names = sorted(with_bytes)
    hiding = [name for name in names if _Mark.IN_PLACE_OF_A_VALUE in with_bytes[name].marks]
    options = [as_option("--except", f"{BYTES}:{name}") for name in names if name not in hiding]
    sentences = []
    if options:
        ready = " ".join(options[:MOST_GROUPS])
        sentences.append(f"{ready} leaves out the application's own data, such as an image.")
    if hiding:
        places = printable(", ".join(map(pasteable, hiding[:MOST_GROUPS])))
        sentences.append(f"The serializer may be hiding the value at {places}.")
        sentences.append('See docs/audit.md, "What cannot be judged".')
    if options[MOST_GROUPS:] or rows.past_the_limit.cells[Unjudged.BYTES]:
        sentences.append("Further fields hold raw bytes too.")
    return sentences
