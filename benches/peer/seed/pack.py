"""Writes git's packs, by gitformat-pack(5).

`git fast-import` cannot sign, and `git repack` needs minutes to find the deltas of a wide folder, which are known here.
"""

import hashlib
import itertools
import struct
import zlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

KINDS = {"commit": 1, "tree": 2, "blob": 3, "delta": 6}
MAX_COPY = 0xFFFF


def object_id(kind: str, content: bytes | bytearray) -> bytes:
    digest = hashlib.sha1(f"{kind} {len(content)}\0".encode())
    digest.update(content)
    return digest.digest()


def varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def distance(value: int) -> bytes:
    """How far back a delta's base is. This number has an encoding of its own."""
    encoded = [value & 0x7F]
    while value := value >> 7:
        value -= 1
        encoded.insert(0, value & 0x7F | 0x80)
    return bytes(encoded)


def entry(kind: str, content: bytes | bytearray, base: bytes = b"") -> bytes:
    first, rest = KINDS[kind] << 4 | len(content) & 0xF, len(content) >> 4
    return (bytes([first | 0x80]) + varint(rest) if rest else bytes([first])) + base + zlib.compress(content, 1)


def copies(start: int, end: int) -> bytes:
    return b"".join(struct.pack("<BIH", 0xBF, at, min(MAX_COPY, end - at)) for at in range(start, end, MAX_COPY))


def splice(base_size: int, start: int, end: int, replacement: bytes) -> bytes:
    """A delta that replaces one range of its base by at most 127 bytes."""
    sizes = varint(base_size) + varint(base_size - (end - start) + len(replacement))
    insertion = bytes([len(replacement)]) + replacement if replacement else b""
    return sizes + copies(0, start) + insertion + copies(end, base_size)


@dataclass(frozen=True)
class Version:
    """An earlier version of an object, as a delta from the one after it."""

    id: bytes
    delta: bytes


class Pack:
    def __init__(self) -> None:
        self.commits: dict[bytes, bytes] = {}
        self.others: dict[bytes, bytes] = {}

    def add(self, kind: str, content: bytes) -> bytes:
        name = object_id(kind, content)
        (self.commits if kind == "commit" else self.others).setdefault(name, entry(kind, content))
        return name

    def add_trees(self, newest: bytes, earlier: list[Version]) -> None:
        """As in git's own packs, the newest is stored whole, and older ones are further down its chain."""
        base = self.others[self.add("tree", newest)]
        for version in reversed(earlier):
            base = self.others[version.id] = entry("delta", version.delta, distance(len(base)))

    def content(self) -> tuple[bytes, dict[bytes, bytes]]:
        """Gives the pack, and its entries in order."""
        entries = dict(reversed(self.commits.items())) | self.others
        body = b"".join([b"PACK", struct.pack(">II", 2, len(entries)), *entries.values()])
        return body + hashlib.sha1(body).digest(), entries

    def save(self, folder: Path) -> None:
        content, entries = self.content()
        checksum, names = content[-20:], sorted(entries)
        offsets = dict(zip(entries, itertools.accumulate(map(len, entries.values()), initial=12), strict=False))
        counts = Counter(name[0] for name in names)
        parts = [b"\xfftOc\0\0\0\2", struct.pack(">256I", *itertools.accumulate(counts[it] for it in range(256)))]
        parts += [*names, *(struct.pack(">I", zlib.crc32(entries[name])) for name in names)]
        index = b"".join([*parts, *(struct.pack(">I", offsets[name]) for name in names), checksum])
        (folder / f"pack-{checksum.hex()}.pack").write_bytes(content)
        (folder / f"pack-{checksum.hex()}.idx").write_bytes(index + hashlib.sha1(index).digest())
