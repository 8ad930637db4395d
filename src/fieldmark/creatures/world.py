"""Invent the species, and write them out as a user's own data would be laid out."""

import io
import itertools
from pathlib import Path

import numpy as np

from fieldmark.atomic import replacing
from fieldmark.creatures.drawing import TRAITS, draw_creature
from fieldmark.errors import InputError
from fieldmark.progress import track

DEMO_ENCODER = "facebook/dinov2-small"

N_SEEN, N_UNSEEN = 50, 10
_N_TRAIN, _N_TEST_SEEN, _N_TEST_UNSEEN = 6, 2, 8
_FAMILY_SIZE = 5
_STARTS = ("Bim", "Dro", "Fen", "Glo", "Jub", "Kip", "Lum", "Mox", "Nim", "Plo", "Quib", "Tav", "Vor", "Zub")
_ENDS = ("bek", "dle", "fin", "ket", "lo", "mush", "nak", "pel", "rix", "sy", "wick", "zo")


def draw_world(folder: str | Path, seed: int = 0) -> None:
    """Write `classes.csv`, and pictures under `train/` and `test/`. Unseen species are only in `test/`.

    The folder must be new, empty, or hold this same world. No file is ever overwritten.
    """
    folder = Path(folder)
    rng = np.random.default_rng(seed)
    species = invent_species(rng)
    rows = [["class", *TRAITS], *([name, *species[name].values()] for name in sorted(species))]
    files = {folder / "classes.csv": "".join(",".join(row) + "\n" for row in rows).encode()}
    with track("Drawing creatures", len(species), unit="species") as advance:
        for position, (name, traits) in enumerate(species.items()):
            seen = position < N_SEEN
            splits = ["train"] * _N_TRAIN + ["test"] * _N_TEST_SEEN if seen else ["test"] * _N_TEST_UNSEEN
            for number, split in enumerate(splits, 1):
                picture = io.BytesIO()
                draw_creature(traits, rng).save(picture, "JPEG", quality=92)
                files[folder / split / name / f"{name.lower()}_{number}.jpg"] = picture.getvalue()
            advance()
    try:
        _check_ours(folder, files)
        for path, content in files.items():
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as scratch:
                    scratch.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot draw into {folder}: {error.strerror}. Name another folder.") from error


def invent_species(rng: np.random.Generator) -> dict[str, dict[str, str]]:
    """Traits by name, the seen species first. Names are drawn apart, so they give nothing away.

    A family is a founder and those that differ from it in one trait. Unseen species come in twos from one
    family, so each has look-alikes both among the seen and among the unseen.
    """
    possible = rng.permutation(list(itertools.product(*TRAITS.values())))
    seen: list[np.ndarray] = []
    unseen: list[np.ndarray] = []
    while len(seen) < N_SEEN or len(unseen) < N_UNSEEN:
        family = np.flatnonzero((possible != possible[0]).sum(axis=1) <= 1)[:_FAMILY_SIZE]
        n_unseen = min(2, N_UNSEEN - len(unseen))
        unseen.extend(possible[family[:n_unseen]])
        seen.extend(possible[family[n_unseen:]])
        possible = np.delete(possible, family, axis=0)
    names = rng.choice([start + end for start in _STARTS for end in _ENDS], N_SEEN + N_UNSEEN, replace=False)
    return {
        str(name): dict(zip(TRAITS, traits.tolist(), strict=True))
        for name, traits in zip(names, seen[:N_SEEN] + unseen, strict=True)
    }


def _check_ours(folder: Path, files: dict[Path, bytes]) -> None:
    # Beside a table that is ours, other files (a model, a report) do no harm.
    table = folder / "classes.csv"
    present = [table, *folder.glob("train/**/*"), *folder.glob("test/**/*")] if table.is_file() else None
    for path in present or folder.glob("*"):
        if path.name.startswith((".", "Thumbs.db", "desktop.ini")) or (present and path.is_dir()):
            continue
        if path not in files or path.read_bytes() != files[path]:
            raise InputError(
                f"{path} is not part of the demo, and is left alone. Name a new or empty folder."
            )
