"""Images that a transcript names and does not hold. Where one cannot be read, its name is shown."""

import zipfile
from pathlib import Path

from ..model import Image

MAX_BYTES = 32 * 2**20
_TYPES = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif", "webp": "webp"}


def image_file(path: Path | zipfile.Path) -> Image | None:
    if not (kind := _TYPES.get(path.suffix[1:].lower())) or not path.is_file():
        return None
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    return Image(f"image/{kind}", data) if len(data) <= MAX_BYTES else None
