"""The two sources of zone rules. ZoneInfo prefers the system's, and either may be the older."""

import functools
import re
import zoneinfo
from contextlib import suppress
from pathlib import Path
from zoneinfo import ZoneInfo

try:
    import tzdata
except ImportError:
    tzdata = None

HOW_TO_AGREE = 'Update the older one, or set PYTHONTZPATH="", in the application too'


@functools.cache
def in_package(zone: ZoneInfo) -> ZoneInfo:
    """The zone by the `tzdata` package's rules, if that has any."""
    if tzdata is not None:
        path = Path(tzdata.__file__).with_name("zoneinfo") / str(zone.key)
        with suppress(OSError, ValueError), path.open("rb") as file:
            return ZoneInfo.from_file(file, zone.key)
    return zone


def _release(folder: Path) -> str:
    for name in ("tzdata.zi", "+VERSION"):  # Linux and macOS
        with suppress(OSError), (folder / name).open("rb") as file:
            if found := re.search(rb"\d{4}[a-z]+", file.readline()):
                return found[0].decode()
    return "of an unknown release"


def described() -> str:
    package = f"the tzdata package ({tzdata.IANA_VERSION})" if tzdata else "no tzdata package"
    folder = next(filter(Path.is_dir, map(Path, zoneinfo.TZPATH)), None)
    if folder is None:
        return f"Zone data: {package}."
    return f"Zone data: the system's ({_release(folder)}), compared with {package}."
