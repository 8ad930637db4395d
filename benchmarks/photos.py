"""How fast photos are encoded, against the loop that a user would write with transformers.

python benchmarks/photos.py speed      seconds per photo, decoding included, and agreement
python benchmarks/photos.py folder     the whole predict command on 720 photos
python benchmarks/photos.py camera     the same for 12-megapixel JPEGs
python benchmarks/photos.py start      one photo in a fresh process, against the pipeline
python benchmarks/photos.py accuracy   ZSL and H on the birds, at each precision
python benchmarks/photos.py cub        the same on CUB's own photos, given with --cub-photos
python benchmarks/photos.py text       ZSL and H on CUB, from Wikipedia articles

On a busy machine, set OMP_NUM_THREADS=1 and read the CPU times.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import fieldmark as fm
from fieldmark.encoders import DEFAULT_ENCODER, DEFAULT_TEXT_ENCODER, Encoder, describe, embed, encode_photos
from fieldmark.names import find
from fieldmark.readers import read_classes, read_data
from fieldmark.scaling import unit_rows

PIPELINE = """
import sys, transformers
name, photo, *labels = sys.argv[1:]
transformers.pipeline("zero-shot-image-classification", name)(photo, candidate_labels=labels)
"""


@functools.cache
def plain_loop():
    import torch
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained(DEFAULT_ENCODER)
    model = transformers.AutoModel.from_pretrained(DEFAULT_ENCODER, dtype=torch.float32).eval()

    @torch.inference_mode()
    def encode(paths):
        batches = []
        for start in range(0, len(paths), 16):
            photos = [Image.open(path).convert("RGB") for path in paths[start : start + 16]]
            batches.append(model.get_image_features(**processor(photos, return_tensors="pt")).pooler_output)
        return torch.cat(batches).numpy()

    return encode


def ours(precision):
    encoder = Encoder(precision=precision, cache=False)
    return lambda paths: np.vstack([batch.X for batch in encode_photos([encoder], paths)])


def timed(work, *arguments, **options):
    """The result, and the seconds it took: by the clock, and of CPU time, child processes included."""
    before = os.times()
    result = work(*arguments, **options)
    spent = np.subtract(os.times(), before)
    return result, np.array([spent[4], spent[:4].sum()])


def show(name, seconds, baseline, note=""):
    (clock, cpu), (clock_ratio, cpu_ratio) = seconds, baseline / seconds
    print(
        f"{name:20}clock {clock:6.3f} s ({clock_ratio:.2f}x)   CPU {cpu:6.3f} s ({cpu_ratio:.2f}x)   {note}"
    )


def compare(paths):
    contenders = {"plain float32 loop": plain_loop(), "float32": ours("float32"), "auto": ours("auto")}
    runs = []
    for name, encode in contenders.items():
        encode(paths[:1])
        features, seconds = timed(encode, paths)
        runs.append((unit_rows(features), seconds / len(paths)))
        cosine = (runs[0][0] * runs[-1][0]).sum(axis=1).min()
        show(name, runs[-1][1], runs[0][1], f"lowest cosine {cosine:.4f}")


def sample(birds, count):
    paths = read_data(birds / "train").paths
    return list(paths[:: len(paths) // count][:count])


def speed(birds, scratch):
    compare(sample(birds, 32))


def folder(birds, scratch):
    """The whole command, start-up included, against the plain loop once that is loaded and warm."""
    model, command = scratch / "birds.fieldmark", [sys.executable, "-m", "fieldmark"]
    subprocess.run([*command, "fit", "--classes", birds / "classes.csv", "--out", model], check=True)
    paths = read_data(birds / "train").paths.tolist()
    plain_loop()(paths[:1])
    baseline = timed(plain_loop(), paths[::8])[1] / len(paths[::8])
    show("plain float32 loop", baseline, baseline)
    predict = [*command, "predict", model, birds / "train", "--out", scratch / "answers.csv"]
    settings = os.environ | {"FIELDMARK_CACHE": str(scratch)}
    _, seconds = timed(subprocess.run, predict, check=True, env=settings)
    show("fieldmark predict", seconds / len(paths), baseline)


def camera(birds, scratch):
    """Each is an 8 x 8 mosaic of bird photos, so that it has real detail at every scale."""
    tiles = [Image.open(path).resize((500, 375)) for path in sample(birds, 80)]
    paths = [scratch / f"{number}.jpg" for number in range(16)]
    for number, path in enumerate(paths):
        mosaic = Image.new("RGB", (4000, 3000))
        for cell, tile in enumerate(tiles[number : number + 64]):
            mosaic.paste(tile, (cell % 8 * 500, cell // 8 * 375))
        mosaic.save(path, quality=92)
    compare(paths)


def start(birds, scratch):
    names = read_classes(birds / "classes.csv").names[:10]
    model, photo = scratch / "birds.fieldmark", sample(birds, 1)[0]
    command = Path(sys.executable).with_name("fieldmark")
    (scratch / "classes.csv").write_text("\n".join(["class", *names]))
    subprocess.run([command, "fit", "--classes", scratch / "classes.csv", "--out", model], check=True)
    commands = {
        "pipeline": [sys.executable, "-c", PIPELINE, DEFAULT_ENCODER, photo, *names],
        "fieldmark predict": [command, "predict", model, photo],
    }
    settings = os.environ | {"FIELDMARK_CACHE": str(scratch), "HF_HUB_OFFLINE": "1"}
    seconds = {
        name: timed(subprocess.run, arguments, check=True, capture_output=True, env=settings)[1]
        for name, arguments in commands.items()
    }
    for name, taken in seconds.items():
        show(name, taken, seconds["pipeline"])


def accuracy(birds, scratch):
    """One model, fitted at the default precision, scores test photos encoded at each."""
    encoders = [Encoder()]
    train, _ = embed(read_data(birds / "train"), encoders)
    model = fm.Gaussian(describe(read_classes(birds / "classes.csv"), encoders)).fit(train.X, train.y)
    for precision in ("auto", "float32"):
        test, _ = embed(read_data(birds / "test"), [Encoder(precision=precision)])
        report(precision, model, test)


def cub(birds, scratch, photos):
    """As `accuracy`, on 1,500 of CUB's test photos, with a model fitted on the SigLIP 2 features file."""
    features = birds.with_name("cub") / "siglip2.npz"
    found = {path.name: path for path in photos.rglob("*.jpg")}
    model, test = fm.fit(features, features.with_name("classes.csv")).method, read_data(features).part("test")
    quotas = zip(model.classes_, np.where(model.seen_, 4, 18), strict=True)
    test = test.take(np.concatenate([np.flatnonzero(test.y == name)[:quota] for name, quota in quotas]))
    sample = fm.Dataset(paths=np.array([str(found[Path(id_).name]) for id_ in test.ids]), y=test.y)
    for precision in ("auto", "float32"):
        report(precision, model, embed(sample, [Encoder(precision=precision)])[0])


def text(birds, scratch):
    """No traits and no names. The SigLIP 2 features are tried with each reader of the articles."""
    cub = birds.with_name("cub")
    articles = read_classes(cub / "wikipedia.csv")
    for file, reader in [
        ("resnet50", None),
        ("dinov2s", None),
        ("siglip2", DEFAULT_TEXT_ENCODER),
        ("siglip2", None),
    ]:
        data = read_data(cub / f"{file}.npz")
        classes = describe(articles, [Encoder(data.encoders[0])], use=["text"], text_encoder=reader)
        train = data.part("train")
        model = fm.Gaussian(classes).fit(train.X, train.y)
        report(
            f"{file}, {'its text side' if classes.aligned else 'sentence encoder'}", model, data.part("test")
        )


def report(label, model, test):
    metrics = fm.Metrics.of(model.decision_function(test.X), find(test.y, model.classes_), model.seen_)
    print(f"{label:30}ZSL {metrics.zsl:.1f}   H {metrics.harmonic:.1f}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, folder, camera, start, accuracy, cub, text)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cub-photos", type=Path, default=Path("CUB_200_2011"))
    options = parser.parse_args()
    parts["cub"] = functools.partial(cub, photos=options.cub_photos)
    for name in options.parts:
        print(f"# {name}")
        with tempfile.TemporaryDirectory() as folder:
            parts[name](options.data / "birds", Path(folder))
