"""Data in the xlsa17 layout, for other zero-shot code."""

from typing import Any

from fieldmark.classes import ClassSet
from fieldmark.errors import InputError
from fieldmark.loading import encoded, load_encoders
from fieldmark.material import read_checked
from fieldmark.progress import show_progress
from fieldmark.readers import read_names
from fieldmark.readers.files import StrPath
from fieldmark.readers.word_vectors import with_word_vectors
from fieldmark.readers.xlsa17_export import check_exportable, write_xlsa17


def export(
    data: Any,
    classes: Any = None,
    *,
    out: StrPath,
    unseen: Any = (),
    seed: int = 0,
    word_vectors: StrPath | None = None,
    encoder: Any = None,
    device: str = "auto",
    precision: str = "auto",
    encoding: str = "utf-8",
    progress: bool = True,
    **columns: Any,
) -> None:
    """Write data and classes into the folder `out` in the xlsa17 layout. Photos are encoded first.

    `unseen` names classes whose rows are all for testing. The class vectors are the traits, or the
    `word_vectors` of the names. `columns` takes the options of `read_classes`.
    """
    rows, described = read_checked(data, classes, encoding=encoding, **columns)
    if rows is None:
        raise InputError("Give the data to export.")
    with show_progress(progress):
        if word_vectors is not None:
            described = ClassSet(described.names, vectors=with_word_vectors(described, word_vectors).vectors)
        check_exportable(described, out)
        held_out = read_names(unseen, known=described.names, encoding=encoding)
        if rows.X is None:
            rows = encoded(rows, load_encoders(encoder, device, precision))
    write_xlsa17(rows, described, out, unseen=held_out, seed=seed)
