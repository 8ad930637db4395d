"""Commands that make features and models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import fieldmark as fm
from fieldmark.atomic import check_writable
from fieldmark.batch.engines import Engine
from fieldmark.cli import options as o
from fieldmark.cli.engine_options import with_engine
from fieldmark.cli.showing import trust_lines

OutModel = Annotated[Path, Option(metavar="MODEL", help="The model file to write.")]


@with_engine
def embed(
    photos: Annotated[Path, Argument(help="A folder of photos, or a manifest.")],
    out: Annotated[
        Path, Option(metavar="FILE.npz", help="The features file, or a folder for resumable parts.")
    ],
    encoder: o.Encoders = None,
    views: o.Views = 1,
    max_error_rate: o.MaxErrorRate = 0.5,
    shard: o.Shard = None,
    encoding: o.Encoding = "utf-8",
    device: o.Device = "auto",
    precision: o.Precision = "auto",
    *,
    engine: Engine,
) -> None:
    """Turn photos into a features file."""
    from fieldmark.batch.jobs import wants_parts

    shared = {"encoder": encoder, "encoding": encoding, "device": device, "precision": precision}
    if not wants_parts(out, engine, shard):
        check_writable(out, photos)
        data = fm.embed(photos, out, views=views, max_error_rate=max_error_rate, **shared)
        echo(f"Wrote {len(data)} rows of features to {out}.")
    elif views > 1:
        raise fm.InputError("Views are for training, which reads a .npz file. Write to one.")
    else:
        totals = fm.embed_to(photos, out, engine=engine, shard=shard, max_error_rate=max_error_rate, **shared)
        echo(f"Wrote {out}: {totals}.")


def fit(
    out: OutModel,
    data: Annotated[
        list[Path] | None,
        Argument(
            help="Photo folders, a manifest, features or an xlsa17 folder. Several feature files are joined."
        ),
    ] = None,
    classes: o.Classes = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="See `fieldmark methods`. [default: gaussian]")
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="A method with its published settings.")
    ] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="An option of the method.")
    ] = None,
    use: o.Use = None,
    encoder: o.Encoders = None,
    text_encoder: o.TextEncoder = None,
    word_vectors: o.WordVectors = None,
    views: o.Views = 1,
    unlabeled: Annotated[
        list[Path] | None, Option(metavar="INPUT", help="Unlabelled photos or features.")
    ] = None,
    shares: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE", help="Known shares in the unlabelled pool, or 'equal'."),
    ] = None,
    pretrain: Annotated[
        Path | None, Option(metavar="DATA", help="Other data to pre-train Z2FSL's head on.")
    ] = None,
    unseen_share: o.UnseenShare = None,
    only: o.Only = None,
    name_column: o.NameColumn = None,
    traits: o.Traits = None,
    ignore: o.Ignore = None,
    encoding: o.Encoding = "utf-8",
    seed: o.Seed = 0,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
) -> None:
    """Learn to recognise every class in a table from photos of some."""
    from fieldmark.presets import parse_options

    check_writable(out, *data or (), *classes or (), *unlabeled or (), *only or (), pretrain, word_vectors)
    model = fm.fit(
        data or None,
        classes or None,
        method=method,
        preset=preset,
        options=parse_options(assignments or ()),
        seed=seed,
        unlabeled=unlabeled or None,
        shares=_shares(o.comma_separated(shares)),
        pretrain=pretrain,
        unseen_share=unseen_share,
        only=only or None,
        name_column=name_column,
        traits=traits or None,
        ignore=ignore or None,
        encoding=encoding,
        use=o.comma_separated(use),
        encoder=encoder,
        text_encoder=text_encoder,
        word_vectors=word_vectors,
        views=views,
        device=device,
        precision=precision,
    )
    echo("\n".join([_save(model, out), *trust_lines(model.info())]))


def add(
    model: o.Model,
    out: OutModel,
    classes: o.Classes = None,
    examples: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Labelled photos or features.")
    ] = None,
    word_vectors: o.WordVectors = None,
    name_column: o.NameColumn = None,
    ignore: o.Ignore = None,
    only: o.Only = None,
    encoding: o.Encoding = "utf-8",
    encoder: o.MovedEncoders = None,
    device: o.Device = "auto",
    precision: o.Precision = "auto",
) -> None:
    """Add or change classes, from table rows or a few examples, without the training data."""
    check_writable(out, model, *classes or (), *examples or (), *only or (), word_vectors)
    known = fm.load(model, encoder=encoder, device=device, precision=precision)
    grown = known.add(
        classes or None,
        examples or None,
        word_vectors=word_vectors,
        name_column=name_column,
        ignore=ignore or None,
        only=only or None,
        encoding=encoding,
    )
    echo(_save(grown, out))


def _shares(entries: list[str] | None) -> dict[str, float] | str | None:
    """`["equal"]`, or `["zebra=0.2", "horse=0.8"]` as a mapping."""
    if not entries or entries == ["equal"]:
        return "equal" if entries else None
    try:
        return {name.strip(): float(share) for name, _, share in (entry.rpartition("=") for entry in entries)}
    except ValueError as error:
        raise fm.InputError("Write shares as CLASS=SHARE, such as zebra=0.2, or as 'equal'.") from error


def _save(model: "fm.Recognizer", out: Path) -> str:
    model.save(out)
    seen = model.method.seen_
    return f"Wrote {out}: {seen.sum()} seen and {(~seen).sum()} unseen classes."
