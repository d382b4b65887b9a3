"""The directory that a capture writes into.

While the program runs, everything goes to a new folder inside it. So a capture that is killed, or a process that
outlives one, never mixes its files with another's, and nothing that is already there is written over.
"""

from __future__ import annotations

import contextlib
import errno
import secrets
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from irlens.capture import earlier, ranks
from irlens.capture.hook.irlens_hook.journal import SCRATCH
from irlens.dump.manifest import Manifest, read_manifest, write_manifest
from irlens.dump.names import MANIFEST
from irlens.ir import IrlensError

_LOCK = ".irlens-lock"
_STALE_SECONDS = 120
# What release 0.1.0 kept at the top of a capture that it had not finished.
_OLD_WORKING_FILES = (".irlens-journal", ".irlens-claimed", ".irlens-log-level")


class DiskFullError(IrlensError):
    pass


class OutputDirectory:
    """`root` is the directory that the user named, `place` is this capture's part of it, and `work` is inside that."""

    def __init__(self, path: Path, *, overwrite: bool, how_to_overwrite: str, rank: ranks.Rank | None = None) -> None:
        self.given = path
        self.rank = rank
        self.root = path.resolve()
        self.place = self.root / rank.folder if rank else self.root
        self.work = self.place / f"irlens-unfinished-{secrets.token_hex(4)}"
        self.scratch = self.work / SCRATCH
        self._created = not self.root.exists()
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with self._alone():
                self._make_room(overwrite, how_to_overwrite)
                self.scratch.mkdir(parents=True)
                self._owner = (self.work / earlier.OWNER).open("wb", buffering=0)
                self._owner.write(rank.job.encode() if rank else b"")
                earlier.try_to_lock(self._owner)
        except OSError as error:
            self._remove_work()
            kind = DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else IrlensError
            raise kind(f"cannot write to {path}: {error.strerror}") from None

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        """Making a folder is the one lock that holds across hosts on every shared file system."""
        lock = self.root / _LOCK
        while True:
            with contextlib.suppress(FileExistsError):
                lock.mkdir()
                break
            with contextlib.suppress(FileNotFoundError):
                if abs(time.time() - lock.stat().st_mtime) > _STALE_SECONDS:
                    lock.rmdir()
            time.sleep(0.05)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                lock.rmdir()

    def _is_sibling(self, capture: earlier.Finished | earlier.Unfinished) -> bool:
        return self.rank is not None and capture.job == self.rank.job and capture.folder != self.place

    def _make_room(self, overwrite: bool, how_to_overwrite: str) -> None:
        if all(entry.name == _LOCK for entry in self.root.iterdir()):
            return
        taken = IrlensError(
            f"{self.given} already has files in it. Choose another directory, or pass {how_to_overwrite} to replace "
            "an earlier capture there (files that irlens did not write are kept)."
        )
        if not overwrite and not self.rank:
            raise taken
        captures = earlier.captures_in(self.root)
        others = [capture for capture in captures if not self._is_sibling(capture)]
        has_siblings = len(others) < len(captures)
        if any(capture.is_running for capture in others):
            raise IrlensError(f"another capture is writing to {self.given}. Choose another directory.")
        if not overwrite and (others or not has_siblings):
            raise taken
        own = {file for capture in others if isinstance(capture, earlier.Finished) for file in capture.files()}
        # The first rank to come has looked at the rest of the directory.
        scope = self.place if has_siblings else self.root
        if foreign := [file for file in (earlier.dump_files(scope) if scope.is_dir() else ()) if file not in own]:
            raise IrlensError(
                f"{self.given} has dump files that irlens did not write, or that have changed since, such as "
                f"{foreign[0].relative_to(self.root)}. A new capture would replace them or get mixed up with them. "
                "Move them, or choose another directory."
            )
        own |= {self.root / name for name in _OLD_WORKING_FILES}
        earlier.remove(own, [capture for capture in others if isinstance(capture, earlier.Unfinished)], self.root)

    def publish(self, manifest: Manifest) -> None:
        """Moves the finished dump into its place. A file that the program has put there meanwhile stays."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        moves = {}
        for file in sorted(file for file in self.work.rglob("*") if file.is_file()):
            name = file.relative_to(self.work).as_posix()
            if (self.place / name).exists():
                manifest.not_captured.append(f"{name}, since the program wrote a file of that name to {self.given}")
            else:
                manifest.files[name], manifest.checksums[name] = file.stat().st_size, earlier.checksum(file)
                moves[file] = self.place / name
        manifest.job = self.rank.job if self.rank else None
        write_manifest(self.place, manifest)
        for file, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            file.rename(target)
        self.release()
        self._remove_work()
        if self.rank:
            self._merge_ranks(self.rank)

    def _merge_ranks(self, rank: ranks.Rank) -> None:
        with self._alone():
            manifests = {}
            for file in self.root.glob(f"rank-*/{MANIFEST}"):
                folder, manifest = ranks.FOLDER.fullmatch(file.parent.name), read_manifest(file.parent)
                if folder and manifest and manifest.job == rank.job:
                    manifests[int(folder[1])] = manifest
            write_manifest(self.root, ranks.merged(manifests))

    def release(self) -> None:
        self._owner.close()

    def abandon(self) -> None:
        self.release()
        self._remove_work()

    def _remove_work(self) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        with contextlib.suppress(OSError):  # unless they have something in them
            if self.rank:
                self.place.rmdir()
            elif self._created:
                self.root.rmdir()
