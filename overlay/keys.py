"""The key that names a config's stores and mounts. It stands apart so that the hook need not import the loader."""

import hashlib


def key_for(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
