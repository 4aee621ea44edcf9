"""Memory's repository, with one signed commit for each write."""

import bisect
import os
import shutil
import subprocess
from collections import defaultdict
from datetime import datetime
from pathlib import Path

from .lines import backdate
from .pack import Pack, Version, object_id, splice
from .signing import Signer

# Git's default.
MAX_DELTA_DEPTH = 50
# The service packs at 1,000 loose objects, so on average half as many are loose. A commit adds four.
COMMITS_IN_A_BATCH, LOOSE_COMMITS = 250, 125
OWNER = "Owner <owner@souveraine.local>"


def git(folder: Path, *arguments: str, stdin: bytes = b"") -> str:
    variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *arguments], cwd=folder, env=variables, input=stdin).decode()


def pack_ends(commits: int) -> set[int]:
    """After which commits a pack ends. `git repack --geometric=2` leaves each at least twice the size of the next."""
    packed = commits - min(LOOSE_COMMITS, commits // 2)
    ends, size = {packed}, COMMITS_IN_A_BATCH
    while (packed := packed - size) >= size * 3:
        ends.add(packed)
        size *= 3
    return ends


class Tree:
    def __init__(self) -> None:
        self.content = bytearray()
        self.id = b""
        # In git's order, in which a folder's name ends with a slash.
        self.names: list[str] = []
        self.sizes: list[int] = []
        self.earlier: list[Version] = []
        self.is_packed = True

    def put(self, name: str, target: bytes, pack: Pack) -> bytes:
        if len(self.earlier) == MAX_DELTA_DEPTH:
            self.flush(pack)
        entry = f"{40000 if name.endswith('/') else 100644} {name.rstrip('/')}\0".encode() + target
        place = bisect.bisect_left(self.names, name)
        if self.names[place : place + 1] != [name]:
            self.names.insert(place, name)
            self.sizes.insert(place, 0)
        start = sum(self.sizes[:place])
        old = bytes(self.content[start : start + self.sizes[place]])
        self.content[start : start + len(old)] = entry
        self.sizes[place] = len(entry)
        if not self.is_packed:
            self.earlier.append(Version(self.id, splice(len(self.content), start, start + len(entry), old)))
        self.id, self.is_packed = object_id("tree", self.content), False
        return self.id

    def flush(self, pack: Pack) -> None:
        if not self.is_packed:
            pack.add_trees(bytes(self.content), self.earlier)
        self.earlier, self.is_packed = [], True


class History:
    """Starts the history again at `beginning`, with the files that are committed now."""

    def __init__(self, agent: Path, beginning: datetime, commits: int) -> None:
        self.folder, self.signer = agent / "memory", Signer(agent / "seed")
        self.agent = f"Souveraine <{agent.name}@souveraine.local>"
        self.pack, self.pack_ends = Pack(), pack_ends(commits)
        self.trees: dict[str, Tree] = defaultdict(Tree)
        self.files: dict[str, tuple[str, datetime]] = {}
        self.reflog: list[str] = []
        self.tip = ""
        for path in git(self.folder, "ls-tree", "-r", "--name-only", "HEAD").splitlines():
            self.put(path, (self.folder / path).read_text(), beginning)
        shutil.rmtree(self.folder / ".git/objects")
        (self.folder / ".git/objects/pack").mkdir(parents=True)
        self.commit(OWNER, "Begin memory\n", beginning)

    def write(self, path: str, text: str, verb: str, turn: str, moment: datetime) -> str:
        """Gives the commit's id."""
        self.put(path, text, moment)
        self.commit(self.agent, f"{verb} {path}\n\nTurn: {turn}\n", moment)
        if len(self.reflog) - 1 in self.pack_ends:
            self.take_pack().save(self.folder / ".git/objects/pack")
        return self.tip

    def put(self, path: str, text: str, moment: datetime) -> None:
        self.files[path] = text, moment
        target, suffix = self.pack.add("blob", text.encode()), ""
        while path:
            path, _, name = path.rpartition("/")
            target, suffix = self.trees[path].put(name + suffix, target, self.pack), "/"

    def commit(self, author: str, message: str, moment: datetime) -> None:
        when, parent = f"{moment.timestamp():.0f} +0000", self.tip
        headers = f"tree {self.trees[''].id.hex()}\n" + (f"parent {parent}\n" if parent else "")
        headers += f"author {author} {when}\ncommitter {self.agent} {when}\n"
        signature = self.signer.header(f"{headers}\n{message}")
        self.tip = self.pack.add("commit", f"{headers}{signature}\n{message}".encode()).hex()
        self.reflog.append(f"{parent:0>40} {self.tip} unknown <unknown> {when}\t{message.splitlines()[0]}\n")

    def take_pack(self) -> Pack:
        for tree in self.trees.values():
            tree.flush(self.pack)
        pack, self.pack = self.pack, Pack()
        return pack

    def finish(self) -> None:
        git(self.folder, "unpack-objects", "-q", stdin=self.take_pack().content()[0])
        (self.folder / ".git/refs/heads/main").write_text(f"{self.tip}\n")
        for log in ("HEAD", "refs/heads/main"):
            (self.folder / ".git/logs" / log).write_text("".join(self.reflog))
        for folder in self.trees:
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        for path, (text, moment) in self.files.items():
            (self.folder / path).write_text(text)
            backdate(self.folder / path, moment)
        git(self.folder, "read-tree", "HEAD")
        # This records each file's size and times, as the service's own writes do.
        git(self.folder, "update-index", "--refresh")
