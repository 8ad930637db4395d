"""Files that are whole but odd are refused by name, before they cost memory or touch anything."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file, save_file
from support import make_world, write_world
from tiny_encoders import colour_photo, tiny_dinov2

import fieldmark as fm
from fieldmark.encoders import Encoder
from fieldmark.readers.streams import stream_inputs
from fieldmark.training import Run
from fieldmark.training.checkpoints import Checkpoints


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return Path(tiny_dinov2(tmp_path_factory.mktemp("encoder")))


@pytest.mark.parametrize(
    "setting",
    [
        {"attn_implementation": "flash_attention_2"},
        {"transformers_weights": "other.safetensors"},
        {"quantization_config": {"quant_method": "none"}},
        {"architecture": "local-dir:elsewhere"},
    ],
)
def test_an_encoder_cannot_ask_for_other_files_or_code(encoder, tmp_path, setting):
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    (folder / "config.json").write_text(
        json.dumps(json.loads((encoder / "config.json").read_text()) | setting)
    )
    with pytest.raises(fm.InputError, match=f"its {next(iter(setting))} asks for other files or code"):
        Encoder(folder).encode_pixels(np.zeros((1, 32, 32, 3), np.uint8))


def test_shards_of_any_name_count_towards_the_revision(encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "encoder")
    shard = (folder / "model.safetensors").rename(folder / "shard.safetensors")
    weights = load_file(shard)
    index = {"weight_map": dict.fromkeys(weights, shard.name)}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    before = Encoder(folder).id.revision
    save_file({name: values + 1 for name, values in weights.items()}, shard)
    assert Encoder(folder).id.revision != before


@pytest.mark.parametrize(
    "change", [{"parts": 0}, {"parts": 10**15}, {"parts": "1"}, {"rows": 2}, {"encoders": None}]
)
def test_an_odd_job_file_costs_no_row_in_silence(encoder, tmp_path, change):
    colour_photo((9, 9, 9)).save(tmp_path / "photo.png")
    fm.embed_to(tmp_path / "photo.png", tmp_path / "parts", encoder=encoder)
    job = tmp_path / "parts" / "_job.json"
    job.write_text(json.dumps(json.loads(job.read_text()) | change))
    with pytest.raises(fm.InputError, match="parts"):
        stream_inputs([job.parent])


def test_a_damaged_part_is_named_and_a_damaged_result_is_done_again(tmp_path):
    features, table = write_world(tmp_path, make_world())
    model = fm.fit(features, table, method="eszsl")
    fm.predict_to(model, features, tmp_path / "parts")
    (tmp_path / "parts" / "part-000001.parquet").write_text("half")
    with pytest.raises(fm.InputError, match=r"part-000001.*Delete it"):
        fm.predict_to(model, features, tmp_path / "parts")

    (first,) = fm.benchmark(features, table, "eszsl", out=tmp_path / "board").runs
    next((tmp_path / "board").glob("*eszsl*.json")).write_text('{"half')
    assert fm.benchmark(features, table, "eszsl", out=tmp_path / "board").runs[0]["zsl"] == first["zsl"]


def test_a_checkpoint_that_is_replaced_while_it_is_read_is_not_mixed(tmp_path, monkeypatch):
    def state(value):
        return [torch.full((3,), value), torch.full((3,), value)]

    def checkpoints(tensors):
        return Checkpoints(Run(checkpoints=tmp_path), tensors)

    def copy_then_replace(tensor, saved):
        tensor[:] = saved
        checkpoints(state(2.0)).save(9)

    checkpoints(state(1.0)).save(9)
    resumed = state(0.0)
    monkeypatch.setattr(torch.Tensor, "copy_", copy_then_replace)
    checkpoints(resumed).resume(9)
    assert torch.cat(resumed).tolist() == [1.0] * 6


def test_no_changed_byte_of_a_parquet_footer_ends_the_process(tmp_path):
    path = tmp_path / "classes.parquet"
    pq.write_table(pa.table({"class": ["cat", "owl"], "legs": [4, 2]}), path, store_schema=False)
    whole, refused = path.read_bytes(), 0
    for position in range(len(whole) - 8 - pq.read_metadata(path).serialized_size, len(whole)):
        path.write_bytes(whole[:position] + b"\0" + whole[position + 1 :])
        try:
            assert len(fm.read_classes(path)) <= 2
        except fm.InputError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("digits", [30, 5000])
def test_a_header_may_end_in_any_number(tmp_path, digits):
    (tmp_path / "rows.csv").write_text(f"label,f0,f{'9' * digits},f2\ncat,1,2,3\nowl,4,5,6\n")
    assert fm.read_data(tmp_path / "rows.csv").X.tolist() == [[1, 2, 3], [4, 5, 6]]
