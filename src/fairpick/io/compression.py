"""Open a file's bytes, gzipped or not."""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from fairpick.io import limits

_BLOCK_BYTES = 2**20  # a judgement: large enough that the cost of a read does not count
# Real tables shrink 3 to 30 times. Only a file that unpacks to a great size is held to this.
_MAX_RATIO, _RATIO_FROM_BYTES = 500, 2**28


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path) if is_gzipped(path) else path.open("rb"))


def first_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(8)


def byte_blocks(path: Path, limit: int) -> Iterator[bytes]:
    """The unpacked content in blocks that split no character, refused as soon as it passes `limit` bytes."""
    packed, unpacked = path.stat().st_size, 0
    limits.check_limit(path, packed, limit, "bytes", "Use a sample of its rows, or save it as Parquet.")
    limit = min(limit, max(_RATIO_FROM_BYTES, _MAX_RATIO * packed))
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK_BYTES):
            block += stream.readline(_BLOCK_BYTES)
            if b"\0" in block:  # UTF-16 and UTF-32 have more bytes to a line end.
                block += stream.read(-len(block) % 4)
            unpacked += len(block)
            limits.check_limit(path, unpacked, limit, "bytes when unpacked", "Unpack it, or use a sample of its rows.")
            yield block


def in_memory(path: Path, limit: int) -> io.BytesIO:
    content = io.BytesIO()
    content.writelines(byte_blocks(path, limit))
    content.seek(0)
    return content
