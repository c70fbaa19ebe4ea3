"""The one rule for every `--out`: each name is checked and claimed before any work starts.

Nothing is replaced that a person may have worked in, and a command that fails or is killed leaves
nothing that would ship, or that would stop the same command.
"""

import hashlib
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from taxotune.errors import InputError, Note
from taxotune.storage import receipts
from taxotune.storage.files import Files
from taxotune.storage.folder import Folder, Location, StorageError, folder_and_name
from taxotune.storage.lease import LEASE, leased
from taxotune.storage.model_card import CARD, sharing_notes
from taxotune.storage.model_folder import MANIFEST, Manifest, sharing_encoders, write_manifest
from taxotune.storage.sweep_folder import SWEEP

_UNFINISHED = "unfinished.json"
"""Lists what a command has begun to write in its folder. Only that is ever cleared away."""


@dataclass(frozen=True)
class OutputFile:
    given: str
    folder: Folder
    name: str
    command: str
    force: bool

    def write(self, parts: Iterable[bytes]) -> None:
        """It changes only after the last part, so a bad row late in the input loses nothing."""
        digest = hashlib.sha256()
        beside = None if self.folder.is_remote else str(self.folder)
        try:
            with tempfile.TemporaryFile(dir=beside) as spool:
                for part in parts:
                    digest.update(part)
                    spool.write(part)
                spool.seek(0)
                # Someone may have saved their work there while this command ran.
                earlier = self.check_replaceable()
                # After a kill the file is either of the two.
                receipts.keep(self._place, self.command, [digest.hexdigest(), *earlier])
                self.folder.write(self.name, spool)
        except OSError as error:
            cause = error.__cause__ if isinstance(error, StorageError) else error
            raise StorageError(
                f"Cannot write {self.given} ({cause or error}), so it stays as it was."
            ) from error

    def earlier_output(self) -> list[str] | None:
        """The digest of this command's own file there, if any; `None` for any other content."""
        if not self.folder.has(self.name) or not self.folder.read(self.name, 1):
            return []
        digest = self.folder.digest(self.name)
        return [digest] if digest in receipts.digests(self._place, self.command) else None

    def check_replaceable(self) -> list[str]:
        earlier = [] if self.force else self.earlier_output()
        if earlier is None:
            raise InputError(
                f"{self.given} exists, and is not as `taxotune {self.command}` last wrote it here. "
                "It may hold labelled rows or corrections, which would be lost. Give --out another "
                "name, or add --force to replace it."
            )
        return earlier

    @property
    def _place(self) -> str:
        return str(self.folder / self.name)


@contextmanager
def claimed_files(
    command: str, names: Sequence[Location], inputs: Sequence[Location], *, force: bool
) -> Iterator[list[OutputFile]]:
    """`inputs` are the files and folders that the command, or its sweep, reads."""
    for name in names:
        with _reaching(name):
            _check_file(command, name, inputs, force)
    with ExitStack() as stack:
        files = []
        for name in names:
            folder, inner = _real_place(name)
            held = stack.enter_context(_held(folder, f".{inner}.lease", name))
            held.remove_partial_files(inner)
            files.append(OutputFile(str(name), held, inner, command, force))
        yield files


def _check_file(command: str, out: Location, inputs: Sequence[Location], force: bool) -> None:
    folder, name = _real_place(out)
    target = folder / name
    sources = list(map(_real, inputs))
    _refuse_a_place_in_a_model(folder, out)
    if not target.has():
        return
    if not target.is_file():
        raise InputError(f"{out} exists and is no plain file. Give --out another name.")
    if any(_are_one_file(source, target) for source in sources):
        raise InputError(f"{out} is the input file, which would be lost. Give --out another name.")
    file = OutputFile(str(out), folder, name, command, force)
    # Not even --force replaces a part of the sweep, or a text in a folder of texts.
    home = next((source for source in sources if _lies_within(target, source)), None)
    if home and file.earlier_output() is None:
        raise InputError(f"{out} is a part of the input {home}. Give --out another name.")
    file.check_replaceable()


@contextmanager
def claimed_folder(
    out: Location, what: str, texts: Iterable[object], *, reopens: str = ""
) -> Iterator[Folder]:
    """An empty folder that no other process writes to. Call `announce` before writing in it.

    `texts` are the command's sources of rows. A folder of texts would take `out` for a label.
    One that has the file `reopens` is the command's own, and is taken as it is.
    """
    folder = Folder.at(out)
    for source in texts:
        is_folder = isinstance(source, str | os.PathLike) and os.path.isdir(source)
        if is_folder and _lies_within(_real(out), _real(str(source))):
            raise InputError(f"--out {out} would lie in the input {source}. Give it another place.")
    with _reaching(out):
        _refuse_a_place_in_a_model(_real_place(out)[0], out)
        _check_vacant(folder, what, reopens)
    with _held(folder, LEASE, out) as held:
        # Another command may have filled it and left since the first look.
        _check_vacant(held, what, reopens)
        _clear(held)
        try:
            yield held
        except BaseException:
            with suppress(OSError):
                _clear(held)
            raise
        keep_contents(held)


def announce(folder: Folder, names: Iterable[str]) -> None:
    """Until `keep_contents`, these files and folders are cleared away after a failure."""
    folder.write_json(_UNFINISHED, list(names))


def keep_contents(folder: Folder) -> None:
    if folder.has(_UNFINISHED):
        folder.remove_file(_UNFINISHED)


def holds(folder: Folder, name: str) -> bool:
    """Whether that file is there to stay, and is not the leftover of a command that was killed."""
    return folder.has(name) and name not in _unfinished(folder)


def write_model(folder: Folder, manifest: Manifest, files: Iterable[Files]) -> None:
    """Into a claimed folder. `files` are those of each member."""
    announce(folder, [MANIFEST, CARD, *(member.folder for member in manifest.members)])
    manifest = sharing_encoders(manifest)
    for member, own in zip(manifest.members, files, strict=True):
        (folder / member.folder).write_all({name: own[name] for name in member.stored})
    write_manifest(folder, manifest)
    for note in sharing_notes(manifest):
        warnings.warn(note, Note, stacklevel=2)


def _unfinished(folder: Folder) -> list[str]:
    listed = folder.read_json(_UNFINISHED) if folder.has(_UNFINISHED) else []
    return [name for name in folder.names() if name in listed]


def _clear(folder: Folder) -> None:
    # The file by which a model or a sweep is known goes first, so that no part of one is opened.
    for name in sorted(_unfinished(folder), key=lambda name: name not in (MANIFEST, SWEEP)):
        folder.remove(name)
    keep_contents(folder)


def _check_vacant(folder: Folder, what: str, reopens: str) -> None:
    present = {name.partition("/")[0] for name in folder.sizes()}
    others = present - {LEASE, _UNFINISHED, *_unfinished(folder)}
    if reopens in others:
        return
    if SWEEP in others:
        raise InputError(
            f"--out {folder} already holds a sweep. Go on with `taxotune resume` "
            "or --resume, or give a new folder."
        )
    if others or folder.is_file():
        raise InputError(f"--out {folder} exists and is not empty. Give the {what} a new folder.")


@contextmanager
def _held(folder: Folder, lease: str, out: Location) -> Iterator[Folder]:
    """Taking the lease also shows that the folder can be written to."""
    above = [] if folder.is_remote else [Path(str(folder)), *Path(str(folder)).parents]
    absent = [path for path in above if not os.path.lexists(path)]
    try:
        with ExitStack() as stack:
            with _reaching(out):
                held = stack.enter_context(leased(folder, lease, f"{out} is being written"))
                held.remove_partial_files("" if lease == LEASE else lease)
            yield held
    finally:
        for path in absent:
            # Only an empty folder can be removed so.
            with suppress(OSError):
                path.rmdir()


@contextmanager
def _reaching(out: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error}") from None


def _refuse_a_place_in_a_model(parent: Folder, out: Location) -> None:
    """It would ship with the model, or go when the sweep replaces its model."""
    above = [] if parent.is_remote else map(Folder.at, Path(str(parent)).parents)
    for folder in (parent, *above):
        if folder.has(MANIFEST) and folder.read(MANIFEST, 100).startswith(b'{"format": '):
            raise InputError(f"{out} would lie in the model {folder}. Give --out another place.")


def _real(location: Location) -> Folder:
    folder = Folder.at(location)
    return folder if folder.is_remote else Folder.at(os.path.realpath(folder.uri))


def _real_place(location: Location) -> tuple[Folder, str]:
    return folder_and_name(str(_real(location)))


def _are_one_file(source: Folder, target: Folder) -> bool:
    if source.is_remote or target.is_remote:
        return str(source).partition("?")[0] == str(target).partition("?")[0]
    return source.has() and os.path.samefile(str(source), str(target))


def _lies_within(target: Folder, source: Folder) -> bool:
    return str(target).startswith(str(source).partition("?")[0] + "/")
