"""A data file's text, gzipped or not."""

import gzip
import io
import zlib
from pathlib import Path

from runjax.errors import UserError
from runjax.files import decode, read_bytes

_MEND = ", or name its own, as in --encoding cp1252 (encoding= in Python)"


def read_unzipped(path: Path, what: str, limit: int, encoding: str | None) -> str:
    """As `runjax.files.read_text`. The limit holds for the unpacked text too."""
    data = read_bytes(path, what, limit)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UserError(f"{path} is damaged or cut short; pack or download it again") from None
        if len(data) > limit:
            raise UserError(f"{path} unpacks to over {limit:,} bytes; use fewer examples")
    return decode(data, f"the {what} {path}", encoding, _MEND)
