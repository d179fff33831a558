"""A file's origins, kept in an extended attribute of the plain file.

So they follow renames and links with no bookkeeping, and a mark made before a write outlives any crash after it.
"""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress

ATTRIBUTE = "user.ctxfs.origins"  # One to a line. A file without it is `agent-written`.
MAX_ORIGINS = 12
OTHERS = "others"
UNKNOWN = "unknown: this file system cannot record origins"


def origins_of(file: int | str) -> list[str]:
    try:
        return os.getxattr(file, ATTRIBUTE).decode(errors="replace").split("\n")
    except OSError as error:
        return [] if error.errno == errno.ENODATA else [UNKNOWN]
    except AttributeError:  # Not Linux.
        return [UNKNOWN]


def add_origins(fd: int, origins: Iterable[str]) -> bool:
    """Whether that added any."""
    if not (wanted := [" ".join(origin.split()).encode(errors="replace")[:200] for origin in origins]):
        return False
    held = origins_of(fd)
    merged = list(dict.fromkeys([*held, *(origin.decode(errors="ignore") for origin in wanted)]))
    merged = merged if len(merged) <= MAX_ORIGINS else [*merged[: MAX_ORIGINS - 1], OTHERS]
    if merged == held or held == [UNKNOWN]:
        return False
    value = "\n".join(merged).encode()
    try:
        os.setxattr(fd, ATTRIBUTE, value)
    except PermissionError:  # Setting it takes the write bit, which a file that is still being written may lack.
        mode = stat.S_IMODE(os.fstat(fd).st_mode)
        os.fchmod(fd, mode | stat.S_IWUSR)
        try:
            os.setxattr(fd, ATTRIBUTE, value)
        finally:
            with suppress(OSError):
                os.fchmod(fd, mode)
    return True
