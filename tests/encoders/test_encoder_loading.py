import hashlib
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from tiny_encoders import colour_photo, tiny_dinov2

from fieldmark import InputError
from fieldmark.encoders import Encoder, encode_photos
from fieldmark.encoders.preprocessing import Preprocessing
from fieldmark.hardware import pick_device
from fieldmark.scaling import unit_rows

# transformers rounds an odd margin down, so these shapes leave none that we would round up.
SIZES = [(40, 80), (90, 45), (61, 61), (20, 20), (33, 99), (100, 50), (200, 200)]
PHOTOS = [colour_photo((40 * n, 90, 200), n, size) for n, size in enumerate(SIZES)]


def features(name, photos=PHOTOS, precision="float32"):
    return np.vstack([b.X for b in encode_photos([Encoder(name, precision=precision, cache=False)], photos)])


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def siglip(models, tmp_path):
    return Path(shutil.copytree(models["siglip"], tmp_path / "siglip"))


@pytest.mark.parametrize("kind", ["siglip", "clip", "dinov2"])
@torch.no_grad()
def test_features_equal_those_of_transformers(models, kind):
    model = transformers.AutoModel.from_pretrained(models[kind])
    inputs = transformers.AutoImageProcessor.from_pretrained(models[kind], backend="pil")(
        PHOTOS, return_tensors="pt"
    )
    expected = getattr(model, "get_image_features", model)(**inputs).pooler_output
    np.testing.assert_allclose(
        features(models[kind]), expected, atol=0.01
    )  # A few pixels round the other way.
    assert Encoder(models[kind]).width == expected.shape[1]


@pytest.mark.parametrize("shard_size", ["1GB", "50KB"])
@torch.no_grad()
def test_siglip_with_every_weight_in_play(siglip, shard_size):
    config = transformers.AutoConfig.from_pretrained(siglip)
    config.vision_config.num_hidden_layers = 3
    model, generator = transformers.SiglipModel(config).eval(), torch.Generator().manual_seed(0)
    for name, weight in model.named_parameters():  # A new model's biases are 0, which would hide a slip.
        weight.normal_(float("norm" in name and "weight" in name), 0.15, generator=generator)
    (siglip / "model.safetensors").unlink()
    model.save_pretrained(siglip, max_shard_size=shard_size)
    inputs = transformers.AutoImageProcessor.from_pretrained(siglip, backend="pil")(
        PHOTOS, return_tensors="pt"
    )
    expected = model.get_image_features(**inputs).pooler_output.numpy()
    np.testing.assert_allclose(features(siglip), expected, atol=1e-4)
    for precision in ("auto", "bfloat16", "float16"):
        assert (unit_rows(features(siglip, precision=precision)) * unit_rows(expected)).sum(1).min() > 0.999


@torch.no_grad()
def test_features_equal_those_of_timm(tmp_path):
    model = timm.create_model("resnet10t").eval()
    timm.models._hub.save_for_hf(model, tmp_path, safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    photos = [*PHOTOS, *(colour_photo((9, 99, 9), size=(width, 61)) for width in range(70, 75))]
    expected = model.forward_head(
        model.forward_features(torch.stack([transform(photo) for photo in photos])), pre_logits=True
    )
    np.testing.assert_allclose(features(tmp_path, photos), expected, atol=1e-4)
    assert Encoder(tmp_path).width == expected.shape[1]


@torch.no_grad()
def test_a_classifier_without_a_pooler_gives_its_class_token(tmp_path):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "image_size": 32}
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**sizes)).eval()
    processor = transformers.ViTImageProcessorPil(size=32)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    expected = model.vit(**processor(PHOTOS, return_tensors="pt")).last_hidden_state[:, 0]
    np.testing.assert_allclose(features(tmp_path), expected, atol=1e-4)


@pytest.mark.parametrize("family", ["Bit", "CLIP", "ConvNext", "DeiT", "Siglip", "ViT"])
def test_preprocessing_equals_that_of_transformers(family):
    processor = getattr(transformers, f"{family}ImageProcessorPil")()
    ours = Preprocessing.from_transformers(json.loads(processor.to_json_string()), "")
    for photo in PHOTOS[::3]:
        theirs = processor(photo, do_rescale=False, do_normalize=False).pixel_values[0].transpose(1, 2, 0)
        assert np.abs(ours.pixels(photo) - theirs.astype(float)).mean() < 0.01


def test_an_early_model_names_no_processor():
    settings = {"size": 224, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    expected = Preprocessing((224, 224), (224, 224), "bilinear", (0.5,) * 3, (0.5,) * 3)
    assert Preprocessing.from_transformers(settings, "vit") == expected
    for odd in ({"rescale_factor": 1 / 127.5}, {"do_center_crop": True, "crop_size": 256}):
        with pytest.raises(InputError, match="not supported"):
            Preprocessing.from_transformers(settings | odd, "vit")


def test_a_long_thin_photo_is_not_enlarged_whole(models):
    strip = Image.new("RGB", (1, 5_000_000), "red")
    assert (Encoder(models["dinov2"]).preprocessing.pixels(strip) == (255, 0, 0)).all()


@pytest.mark.parametrize("kind", ["siglip", "dinov2"])
@pytest.mark.parametrize("size", [1, 3])
def test_batch_size_does_not_matter(models, kind, size):
    parts = [features(models[kind], PHOTOS[start : start + size]) for start in range(0, 7, size)]
    np.testing.assert_allclose(np.vstack(parts), features(models[kind]), atol=1e-4)


def test_a_new_process_agrees_and_imports_only_what_it_needs(models, tmp_path):
    PHOTOS[0].save(tmp_path / "a.png")
    script = """if True:
        import sys
        from fieldmark.encoders import Encoder, encode_photos
        encoder = Encoder(sys.argv[1], precision="float32")
        assert encoder.id.revision and encoder.has_text and encoder.width and "torch" not in sys.modules
        print(next(encode_photos([encoder], ["a.png"])).X.tolist())
        assert "transformers" not in sys.modules
    """
    output = subprocess.check_output([sys.executable, "-c", script, models["siglip"]], cwd=tmp_path)
    np.testing.assert_allclose(json.loads(output), features(models["siglip"])[:1], atol=1e-4)


def test_other_weights_of_the_same_width_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pinned = Encoder(tiny_dinov2("model")).id
    assert pinned.name == str(tmp_path.resolve() / "model")
    assert Encoder(pinned).id.revision == pinned.revision
    with pytest.raises(InputError, match="preprocessing"):
        features(replace(pinned, preprocessing=pinned.preprocessing.replace("bicubic", "bilinear")))
    tiny_dinov2("model", seed=1)
    with pytest.raises(InputError, match="revision"):
        features(pinned)


def drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({k: v for k, v in weights.items() if "fc2.bias" not in k}, folder / "less")
    (folder / "less").replace(folder / "model.safetensors")


@pytest.mark.parametrize("kind", ["siglip", "dinov2"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no encoder folder"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin"), "safetensors"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "Cannot load"),
        (lambda f: (f / "config.json").write_text("{"), "config.json"),
        (lambda f: (f / "preprocessor_config.json").unlink(), "does not read photos"),
        (lambda f: edit_json(f / "preprocessor_config.json", image_processor_type="Odd"), "not supported"),
        (drop_a_weight, "fc2.bias"),
    ],
)
def test_a_broken_folder_gets_one_message(models, tmp_path, kind, damage, message):
    damage(Path(shutil.copytree(models[kind], tmp_path / "model")))
    with pytest.raises(InputError, match=message):
        features(tmp_path / "model")


def test_a_size_that_the_network_does_not_take(siglip):
    edit_json(siglip / "preprocessor_config.json", size=48)
    with pytest.raises(InputError, match="cannot run"):
        features(siglip)


def test_the_first_siglip_needs_no_sentencepiece(models, siglip):
    edit_json(siglip / "tokenizer_config.json", tokenizer_class="SiglipTokenizer")
    ours, expected = (Encoder(name).encode_texts(["zebra"]) for name in (siglip, models["siglip"]))
    assert (ours == expected).all()


def test_a_device_that_is_full(models, monkeypatch):
    def fail(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(transformers.CLIPPreTrainedModel, "to", fail)
    for work in (features, lambda name: Encoder(name).encode_texts(["zebra"])):
        with pytest.raises(InputError, match=r"cannot run on .*out of memory"):
            work(models["clip"])


def test_missing_tokenizer(siglip):
    for path in siglip.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="Cannot load"):
        Encoder(siglip).encode_texts(["zebra"])


def test_a_models_own_code_is_not_run(models, tmp_path):
    folder = Path(shutil.copytree(models["dinov2"], tmp_path / "model"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_json(
        folder / "config.json", model_type="own", auto_map={"AutoConfig": "own.C", "AutoModel": "own.M"}
    )
    with pytest.raises(InputError, match="custom code"):
        features(folder)
    assert not (tmp_path / "ran").exists()


def test_loading_is_quiet(models, capfd):
    features(models["clip"])
    Encoder(models["siglip"]).encode_texts(["zebra " * 40])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("absent", [None, "model.safetensors", "tokenizer_config.json"])
def test_the_hub_is_asked_only_for_what_is_missing(siglip, monkeypatch, absent):
    calls = []

    def snapshot_download(name, revision, allow_patterns, local_files_only):
        calls.append((revision, local_files_only))
        assert local_files_only, "the download would retry"
        return str(siglip)

    def model_info(name, **options):
        raise OSError("no connection")

    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    if absent:
        (siglip / absent).unlink()
        with pytest.raises(InputError, match=r"Cannot download the encoder 'some/model'.*no connection"):
            features("some/model")
    else:
        features(Encoder("some/model").id)
        assert calls == [(None, True), (siglip.name, True)]


def test_offline_any_download_of_the_same_network_serves(siglip, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    # A download by commit, as a model file asks for, leaves no note of what `main` is.
    shutil.copytree(siglip, tmp_path / "hub/models--some--model/snapshots" / ("a" * 40))
    found = Encoder("some/model").id
    assert found.revision.startswith("a" * 40)
    later = replace(found, revision=found.revision.replace("a" * 40, "b" * 40))
    assert (features(later) == features(siglip)).all()
    with pytest.raises(InputError, match="revision"):
        features(replace(found, revision="b" * 40 + "+other"))


def test_a_hub_model_stands_in_for_its_copy(siglip, monkeypatch):
    def snapshot_download(name, revision, **options):
        assert revision is None
        return str(siglip)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    assert (features(replace(Encoder(siglip).id, name="some/model")) == features(siglip)).all()


def test_a_copy_of_a_hub_model_stands_in_for_it(siglip, tmp_path, monkeypatch):
    copy = shutil.copytree(siglip, tmp_path / "copy")
    weights = siglip / "model.safetensors"
    blob = tmp_path / "blobs" / hashlib.sha256(weights.read_bytes()).hexdigest()
    blob.parent.mkdir()
    weights.symlink_to(weights.rename(blob))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, **options: str(siglip))
    original = Encoder("some/model").id
    assert Encoder(replace(original, name=str(copy))).id.revision == original.revision
    drop_a_weight(copy)
    with pytest.raises(InputError, match="revision"):
        features(replace(original, name=str(copy)))


def test_bad_options():
    with pytest.raises(InputError, match="float32"):
        Encoder(precision="double")
    for name in ("gpu", "cuda:99", "cpu:x"):
        with pytest.raises(InputError, match="Choose from: auto"):
            pick_device(name)
    assert pick_device("cpu").type == "cpu"
