"""A text file's content, in whichever of the usual encodings it was saved."""

import gzip
import zlib
from pathlib import Path
from typing import NamedTuple

from jaxpoison._utils.errors import InputError, require
from jaxpoison._utils.memory import require_room

SAMPLE_BYTES = 2**23
GZIP = 16 + zlib.MAX_WBITS
UTF8, UTF8_WITH_MARK = "utf_8", "utf_8_sig"
NOT_TEXT = "it is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark"


class Text(NamedTuple):
    content: str
    encoding: str  # the one that writes it back as it came


def read_text(path: Path) -> Text:
    import charset_normalizer

    _require_room(path)
    try:
        raw = gzip.decompress(path.read_bytes()) if is_gzip(path) else path.read_bytes()
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"it is cut short or damaged ({error})") from error
    # Its guesses are made for prose, not names. These settings take the first that decodes.
    found = charset_normalizer.from_bytes(
        raw,
        cp_isolation=[UTF8, "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=9.0,
        preemptive_behaviour=False,
    ).best()
    if found is None or "\0" in str(found):
        raise InputError(NOT_TEXT)
    has_mark = found.bom and found.encoding == UTF8
    return Text(str(found), UTF8_WITH_MARK if has_mark else found.encoding)


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _require_room(path: Path) -> None:
    """From the start of the file, before any more is unpacked."""
    with path.open("rb") as file:
        head = file.read(SAMPLE_BYTES)
    used = len(head)
    if is_gzip(path):
        # Unlike `gzip`, it tells how much of the file the sample came from.
        stream = zlib.decompressobj(GZIP)
        try:
            head = stream.decompress(head, SAMPLE_BYTES)
        except zlib.error as error:
            raise InputError(f"the archive is damaged, or is not gzip ({error})") from error
        used -= len(stream.unconsumed_tail or stream.unused_data)
    has_breaks = b"\n" in head or b"\r" in head or head.lstrip().startswith(b"{")
    require(has_breaks or len(head) < SAMPLE_BYTES, f"line 1 is over {SAMPLE_BYTES >> 20} MiB long")
    cells = sum(map(head.count, b"\n\t;,|"))
    needed = (3 * len(head) + 16 * cells) * path.stat().st_size / max(used, 1)
    require_room("reading it", {"use a smaller file": needed}, on_device=False)
