"""Reading a user's folder. Paths are bytes, because file names need not be text."""

import os
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

SYSTEM_NAMES = frozenset(
    {
        b"$recycle.bin",
        b"#recycle",
        b"#snapshot",
        b"@eadir",
        b"@recycle",
        b"@recently-snapshot",
        b"__macosx",
        b"lost+found",
        b"system volume information",
        b"thumbs.db",
        b"desktop.ini",
    }
)


@dataclass
class Listing:
    files: dict[bytes, str] = field(default_factory=dict)  # path within the folder: signature
    unreadable: list[bytes] = field(default_factory=list)  # what could not be looked at
    links: int = 0  # those that were not followed


def signature(status: os.stat_result) -> str:
    """The change time catches edits that keep the size and put the modification time back."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def size_in(signature_: str) -> int:
    return int(signature_.partition(":")[0])


def display_name(path: bytes) -> str:
    return path.decode("utf-8", "backslashreplace")


def is_hidden(name: bytes) -> bool:
    """A name that ends in a tilde is an editor's backup of the file beside it."""
    return name.startswith(b".") or name.endswith(b"~") or name.lower() in SYSTEM_NAMES


def list_folder(
    folder: Path, avoid: Collection[Path] = (), pause: Callable[[], None] = lambda: None
) -> Listing:
    """Links to folders are never followed: what lies inside is found by its own name anyway."""
    root, avoided = os.fsencode(folder), set(map(os.fsencode, avoid))
    listing, waiting = Listing(), [b""]
    while waiting:
        prefix = waiting.pop()
        pause()
        try:
            with os.scandir(os.path.join(root, prefix)) as found:
                entries = [entry for entry in found if not is_hidden(entry.name)]
        except OSError:
            listing.unreadable.append(prefix)
            continue
        for entry in entries:
            path = prefix + entry.name
            try:
                if entry.is_symlink() and not (
                    _is_inside(entry.path, root) and os.path.isfile(entry.path)
                ):
                    listing.links += 1
                elif entry.is_dir() and entry.path not in avoided:
                    waiting.append(path + b"/")
                elif entry.is_file():
                    listing.files[path] = signature(entry.stat())
            except FileNotFoundError:
                continue
            except OSError:
                listing.unreadable.append(path)
    return listing


def open_within(folder: Path, path: bytes) -> BinaryIO:
    """Open a regular file of the folder, even if a link has replaced it since it was listed."""
    root = os.fsencode(folder)
    target = os.path.realpath(os.path.join(root, path))
    if not _is_inside(target, root):
        raise FileNotFoundError(display_name(path))
    # Opening a named pipe would otherwise wait for ever.
    descriptor = os.open(target, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise FileNotFoundError(display_name(path))
    return os.fdopen(descriptor, "rb")


def absence(folder: Path) -> str | None:
    """Why the folder as a whole cannot be trusted just now, as when a drive is not mounted."""
    try:
        if folder.resolve() != folder:
            return "The folder has become a link to another place."
        with os.scandir(os.fsencode(folder)) as entries:
            if all(is_hidden(entry.name) for entry in entries):
                return "The folder is empty."
    except OSError as error:
        return f"The folder cannot be read: {error.strerror}."
    return None


def _is_inside(path: bytes, root: bytes) -> bool:
    return os.path.realpath(path).startswith(root.rstrip(b"/") + b"/")
