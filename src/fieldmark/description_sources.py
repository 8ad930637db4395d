"""Which kinds of description a model uses, so that classes added later are read the same way."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from fieldmark.classes import ClassSet
from fieldmark.dataset import EncoderId
from fieldmark.encoders import Encoder, describe, sentence_encoder
from fieldmark.errors import InputError, warn
from fieldmark.names import find
from fieldmark.readers.files import StrPath
from fieldmark.storable import Record

_HOW_TO_GET = {
    "traits": "The class table has no trait columns.",
    "names": "Names need an encoder with a text side, such as SigLIP 2, or --text-encoder.",
    "text": "The class table has no `description` column with text in it.",
    "words": "Give a file with --word-vectors.",
}


class DescriptionSources(Record, kind="description-sources"):
    use: tuple[str, ...]
    text_encoder: EncoderId | None = None

    def read(
        self,
        classes: ClassSet,
        encoders: Sequence[Encoder],
        blocks: Sequence[int],
        word_vectors: StrPath | None = None,
        trait_names: bool = False,
    ) -> ClassSet:
        """`classes` with vectors for the sources in use, and without the others."""
        if "words" in self.use and word_vectors is not None:
            from fieldmark.readers.word_vectors import with_word_vectors

            classes = with_word_vectors(classes, word_vectors)
        elif "words" in self.use and "words" not in classes.vectors:
            raise InputError(f"The model describes classes by word vectors. {_HOW_TO_GET['words']}")
        classes = describe(
            classes,
            encoders,
            blocks=blocks,
            use=[source for source in self.use if source not in classes.vectors],
            text_encoder=self.text_encoder,
            trait_names=trait_names and classes.trait_vectors is None,
        )
        if "traits" not in self.use:
            classes = replace(classes, traits=classes.traits[:, :0], trait_names=(), trait_vectors=None)
        return replace(
            classes,
            vectors={source: rows for source, rows in classes.vectors.items() if source in self.use},
            aligned={source: start for source, start in classes.aligned.items() if source in self.use},
        )

    def read_later(
        self,
        classes: ClassSet,
        known: ClassSet,
        encoders: Sequence[Encoder],
        blocks: Sequence[int],
        word_vectors: StrPath | None,
    ) -> ClassSet:
        """The same, for rows that are added to a model of the `known` classes."""
        is_known, sources = find(classes.names, known.names) >= 0, self
        if is_known.all() and not any(classes.prompts) and word_vectors is None:
            # Known names keep their vectors, so that editing traits needs no encoder.
            sources = replace(self, use=tuple(set(self.use) - {"names", "words"}))
        described = sources.read(classes, encoders, blocks, word_vectors)
        if "names" in described.vectors:
            # A table without prompts must not replace those that a class was fitted with.
            described.vectors["names"][is_known & [not prompts for prompts in classes.prompts]] = np.nan
        return described


def first_reading(
    classes: ClassSet,
    encoders: Sequence[Encoder],
    blocks: Sequence[int],
    *,
    use: Collection[str] | None,
    text_encoder: Encoder | None,
    word_vectors: StrPath | None,
    trait_names: bool,
) -> tuple[ClassSet, DescriptionSources]:
    """Read the sources in `use`, or all that are there, and record which those were."""
    known = [*_HOW_TO_GET, *classes.vectors]
    wanted = [source.lower() for source in use or known]
    if strange := set(wanted) - set(known) if use else None:
        raise InputError(
            f"'{min(strange)}' is not a kind of description. Choose from: {', '.join(_HOW_TO_GET)}."
        )
    if not use:
        wanted = [
            source for source in known if source != "words" or word_vectors or source in classes.vectors
        ]
        encoders = _reachable(encoders)
    sentences = sentence_encoder(classes, encoders, use=wanted, text_encoder=text_encoder)
    if text_encoder is None and not any(encoder.has_text for encoder in encoders if "names" in wanted):
        wanted = [source for source in wanted if source != "names" or source in classes.vectors]
    sources = DescriptionSources(tuple(wanted), sentences.id if sentences else None)
    classes = sources.read(classes, encoders, blocks, word_vectors, trait_names)
    for source in use or ():
        if source.lower() not in classes.sources:
            raise InputError(f"Cannot use {source}. {_HOW_TO_GET[source.lower()]}")
    return classes, replace(sources, use=tuple(classes.sources))


def _reachable(encoders: Sequence[Encoder]) -> Sequence[Encoder]:
    """A features file may name an encoder that is not to be had. Its rows still serve, without names."""
    try:
        for encoder in encoders:
            _ = encoder.id
    except InputError as error:
        warn(f"Class names are not used, because the features' encoder is out of reach. {error}")
        return ()
    return encoders
