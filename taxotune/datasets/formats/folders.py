"""A folder for each class, with a file for each text."""

import os
from pathlib import Path

from taxotune.datasets.formats.encodings import decode, encoding_of, guess_notes
from taxotune.datasets.formats.files import FilePath, read_bytes
from taxotune.datasets.formats.table import Table, brief, names_splits
from taxotune.datasets.label_cells import as_label_cell
from taxotune.datasets.limits import check_table_size, check_unpacked_size
from taxotune.datasets.options import DataOptions
from taxotune.errors import InputError

_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


def read_folder(
    folder: FilePath, files: list[Path], options: DataOptions, *, labelled: bool
) -> Table:
    root = Path(os.path.expanduser(folder))
    _check_layout(str(folder), files, labelled)
    table = Table(str(folder), ["file", "text", "label"], [], {"format": "folders"})
    table.settled = {"text", "label"}
    table.places = [file.as_posix() for file in files]
    size = 0
    for number, file in enumerate(files, 1):
        text = ""
        classes = file.parts[:-1]
        if labelled and not classes:
            table.left_out[number - 1] = "in no class's folder"
        else:
            data, _ = read_bytes(root / file)
            size += len(data)
            check_unpacked_size(size, table.name)
            encoding = encoding_of(data, str(root / file), options.encoding)
            if encoding is None:
                table.left_out[number - 1] = "not a text file"
            else:
                text = decode(data, str(root / file), encoding)
            if encoding is None and not labelled:
                table.flag("a file that is not text", number, "it gets no label")
            if guess_notes(encoding, options.encoding):
                table.flag("cp1252 text", number, "if letters look wrong, set --encoding")
        label = as_label_cell([classes], options) if classes else ""
        table.records.append((number, [file.as_posix(), text, label]))
    return table


def files_in(folder: FilePath) -> list[Path]:
    root = Path(os.path.expanduser(folder))

    def is_content(name: str) -> bool:
        return not name.startswith(".") and name.casefold() not in _LITTER

    files: list[Path] = []
    for parent, folders, names in os.walk(root, followlinks=True):
        folders[:] = filter(is_content, folders)
        files += [Path(parent, name).relative_to(root) for name in names if is_content(name)]
        check_table_size(len(files), 1, str(root))
    return sorted(file for file in files if (root / file).is_file())


def _check_layout(name: str, files: list[Path], labelled: bool) -> None:
    classes = sorted({file.parts[0] for file in files if file.parts[1:]})
    if not files or (labelled and not classes):
        raise InputError(
            f"{name} has no folders with texts. Make a folder for each class, and in it a file "
            "for each text."
        )
    if labelled and names_splits(classes):
        raise InputError(
            f"{name} holds the splits {', '.join(map(brief, classes))}, which are no classes. "
            f"Give one, such as {Path(name, classes[-1])}."
        )
