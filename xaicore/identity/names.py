"""Names from the file system, the command line and text files, which spell the same letters differently."""

import os
import unicodedata


def composed(text: str) -> str:
    """Return a name in Unicode's composed form (NFC), which is the same on every system.

    Under an ASCII locale Python hands over other letters as raw bytes, and macOS stores accents apart from letters.
    """
    decoded = text.encode(errors="surrogateescape").decode(errors="replace")
    return unicodedata.normalize("NFC", decoded)


def on_disk(text: str) -> str:
    """Turn a path that was read from a text file into the name that Python gives that file under any locale."""
    return os.fsdecode(text.encode(errors="surrogateescape"))
