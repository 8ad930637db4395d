import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tiny_encoders import colour_photo

import fieldmark as fm
from fieldmark.batch import ray_data
from fieldmark.batch.shards import Shard
from fieldmark.failures import Failures
from fieldmark.readers import streams


def rows_in(folder):
    return pq.read_table(folder).to_pylist()


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "fieldmark", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )


def wait_for_parts(process, folder, count):
    deadline = time.monotonic() + 240
    while len(list(folder.glob("part-*"))) < count:
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture(scope="module")
def many(files, tmp_path_factory):
    """A features file of 150 parts, and its answers from one unbroken process."""
    folder = tmp_path_factory.mktemp("many")
    np.savez(folder / "rows.npz", X=np.tile(files.world.X_test, (64, 1)))
    fm.predict_to(files.model, folder / "rows.npz", folder / "answers")
    return folder / "rows.npz", rows_in(folder / "answers")


def manifest_of(photos, folder, copies=12):
    disk = shutil.copytree(photos.test, folder / "disk")
    paths = [path.relative_to(folder) for path in sorted(disk.rglob("*.png"))] * copies
    lines = [f"photo {number},{path}" for number, path in enumerate(paths)]
    (folder / "manifest.csv").write_text("\n".join(["id,path", *lines, "gone,disk/gone.png"]))
    return folder / "manifest.csv"


def test_parts_hold_every_input_once(cli, photos, tmp_path):
    manifest = manifest_of(photos, tmp_path)
    result = cli("predict", photos.saved, manifest, "--out", tmp_path / "parts", "--json")
    assert sorted(path.name for path in (tmp_path / "parts").glob("[!.]*"))[:2] == [
        "_job.json",
        "part-000000.parquet",
    ]
    found, expected = rows_in(tmp_path / "parts"), photos.model.predict(manifest)
    assert [(row["id"], row["label"]) for row in found] == [(answer.id, answer.label) for answer in expected]
    assert {row["model"] for row in found} == {fm.model_info(photos.saved)["checksum"]}
    assert json.loads(result.out).items() >= {"rows": 649, "done": 648, "errors": 1}.items()


def test_totals_count_review_and_unseen_among_the_answers(cli, files, tmp_path):
    X = files.world.X_test
    rows = fm.Dataset(X=X, errors=np.array(["lost"] * 7 + [None] * (len(X) - 7), object))
    answers = files.model.predict(rows, review_below=0.9)[7:]
    review, unseen = sum(each.review for each in answers), sum(not each.seen for each in answers)
    assert 0 < review != unseen > 0
    expected = {"rows": 600, "done": 593, "errors": 7, "review": review, "unseen": unseen}
    for out in ("answers.csv", "parts"):
        assert vars(fm.predict_to(files.model, rows, tmp_path / out, review_below=0.9)) == expected
    assert json.loads(cli("info", tmp_path / "parts", "--json").out).items() >= expected.items()
    assert "holds no job" in cli("info", tmp_path).err


def test_shards_that_run_at_once_make_the_unbroken_result(files, many, tmp_path):
    features, expected = many
    processes = [
        start("predict", files.saved, features, "--out", tmp_path, "--json", "--shard", shard)
        for shard in ("0/3", "2/3")
    ]
    assert [json.loads(process.communicate()[0])["rows"] for process in processes] == [12800, 12800]
    assert {int(path.stem[-6:]) % 3 for path in tmp_path.glob("part-*")} == {0, 2}
    assert (fm.job_info(tmp_path)["rows"], fm.job_info(tmp_path)["pending"]) == (25600, 12800)
    for shard in ("0/2", "1/2"):  # Another split can finish the job.
        fm.predict_to(files.model, features, tmp_path, shard=shard)
    assert fm.job_info(tmp_path)["pending"] == 0
    assert [row["label"] for row in rows_in(tmp_path)] == [row["label"] for row in expected]
    assert not list(tmp_path.glob(".part*"))


def test_a_shard_keeps_out_only_runs_that_overlap_it(files, tmp_path):
    with Shard(0, 2).claim(tmp_path, lambda: None):
        (in_use := tmp_path / ".part-000000.inputs").touch()
        for shard in ("0/2", "1/3", None):
            with pytest.raises(fm.InputError, match="Another run"):
                fm.predict_to(files.model, files.world.X, tmp_path, shard=shard)
        assert fm.predict_to(files.model, files.world.X, tmp_path, shard="1/2").rows == 480 - 256
        assert in_use.exists()
    assert fm.predict_to(files.model, files.world.X, tmp_path, shard="5/9").rows == 0


@pytest.mark.parametrize(
    ("shard", "out", "cause"),
    [("2/2", "parts", "Count from 0"), ("2", "parts", "0/8"), ("0/2", "a.csv", "folder")],
)
def test_senseless_shards(cli, files, tmp_path, shard, out, cause):
    run = cli("predict", files.saved, files.features, "--out", tmp_path / out, "--shard", shard)
    assert run.code == 2 and cause in run.err
    assert not list(tmp_path.iterdir())


def test_a_resumed_job_answers_again_for_photos_that_changed_or_came(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = manifest_of(photos, tmp_path, copies=10)
    manifest.write_text(manifest.read_text().replace("id,path", "id,path\nedited,edited.bmp"))
    colour_photo((30, 30, 30)).save("edited.bmp")

    def redone():
        before = {path: path.stat().st_mtime_ns for path in Path("parts").glob("part-*")}
        fm.predict_to(photos.model, "manifest.csv", "parts")
        return sorted(int(path.stem[-6:]) for path, then in before.items() if path.stat().st_mtime_ns != then)

    assert redone() == redone() == []
    assert rows_in("parts")[0]["label"] == "Colour 0"
    colour_photo((230, 230, 230)).save("edited.bmp")  # Of the same size.
    os.utime("edited.bmp", (10**9, 10**9))
    assert redone() == [0]
    shutil.copy("edited.bmp", "disk/gone.png")
    assert redone() == [2]
    shutil.rmtree("disk")
    assert redone() == []
    assert rows_in("parts")[0]["label"] == rows_in("parts")[-1]["label"] == "Colour 26"


def test_a_killed_job_resumes_to_the_unbroken_result(files, many, tmp_path):
    features, expected = many
    process = start("predict", files.saved, features, "--out", tmp_path)
    wait_for_parts(process, tmp_path, 3)
    process.kill()
    process.communicate()
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("part-*")}
    assert len(done) < 150
    assert fm.predict_to(fm.load(files.saved), features, tmp_path).rows == len(expected)
    assert rows_in(tmp_path) == expected
    assert done == {path: path.stat().st_mtime_ns for path in done}


def test_a_running_job_keeps_others_out_and_shows_only_whole_parts(files, tmp_path, monkeypatch):
    write, listed = pq.write_table, []

    def watched(table, path):
        write(table, path)
        listed.append([each.name for each in tmp_path.rglob("*.parquet")])
        with pytest.raises(fm.InputError, match="Another run"):
            fm.predict_to(files.model, files.world.X, tmp_path)

    monkeypatch.setattr(pq, "write_table", watched)
    assert fm.predict_to(files.model, files.world.X, tmp_path).done == 480
    assert listed == [[], [], [], ["part-000000.parquet"]]


def test_a_job_that_was_stopped_while_listing_starts_again(files, tmp_path, monkeypatch):
    def stopped(table, path):
        path.write_text("half")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pq, "write_table", stopped)
        fm.predict_to(files.model, files.world.X, tmp_path)
    assert fm.predict_to(files.model, files.world.X, tmp_path).done == 480


def test_a_few_bad_files_at_the_end_do_not_undo_a_long_run():
    failures = Failures()
    failures.count(["good"] * 1000, [None] * 1000)
    failures.count(["bad"] * 24, ["damaged"] * 24)
    failures.judge()
    failures.count(["lost"] * 600, ["missing"] * 600)
    with pytest.raises(fm.InputError, match="600 of the last 1000"):
        failures.judge()


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_tables_size_changes_neither_its_ids_nor_its_kind(files, tmp_path, monkeypatch, suffix):
    manifest = pd.DataFrame({"Image_ID": ["007", "008"], "path": ["a.jpg", "b.jpg"], "note": "two\nlines"})
    features = manifest.join(pd.DataFrame(files.world.X[:2]).add_prefix("f"))
    monkeypatch.setattr(streams, "_LARGE_FILE", 0)
    for table, is_streamed in ((manifest, True), (features, False)):
        getattr(table, f"to_{suffix}")(path := tmp_path / f"rows.{suffix}", index=False)
        (piece,) = streams.stream_inputs([path]).pieces()
        assert (piece.ids.tolist(), piece.X is None) == (["007", "008"], is_streamed)
        assert (streams._manifest(path, "utf-8") is not None) == is_streamed


def test_a_job_does_not_resume_as_another(files, tmp_path):
    X, folder = files.world.X, tmp_path / "parts"
    fm.predict_to(files.model, X, folder)
    for model, inputs, request, changed in (
        (fm.fit(files.features, files.table, method="eszsl"), X, {}, "another model"),
        (files.model, X[::-1], {}, "other inputs"),
        (files.model, X, {"top": 1}, "other options"),
    ):
        with pytest.raises(fm.InputError, match=f"made with {changed},"):
            fm.predict_to(model, inputs, folder, **request)
    with pytest.raises(fm.InputError, match="other files"):
        fm.predict_to(files.model, X, tmp_path)


def test_a_lost_disk_stops_the_job_and_costs_no_row(cli, photos, tmp_path):
    manifest = manifest_of(photos, tmp_path)
    # The disk goes late in the first part, so that part is written with some errors.
    lines = manifest.read_text().splitlines()
    manifest.write_text("\n".join(lines[:201] + [line.replace("disk", "late") for line in lines[201:-1]]))
    for out in ("answers.csv", "parts"):
        stopped = cli("predict", photos.saved, manifest, "--out", tmp_path / out)
        assert stopped.code == 2
        assert "mounted" in stopped.err
    assert not (tmp_path / "answers.csv").exists()
    assert fm.predict_to(photos.model, manifest, tmp_path / "anyway", max_error_rate=1).errors == 448
    shutil.copytree(tmp_path / "disk", tmp_path / "late")
    assert fm.predict_to(photos.model, manifest, tmp_path / "parts").errors == 0


def test_saved_features_are_scored_again_without_the_photos(cli, photos, tmp_path):
    manifest = manifest_of(photos, tmp_path, copies=6)
    expected = [(answer.id, answer.label, answer.error) for answer in photos.model.predict(manifest)]
    assert cli("embed", manifest, "--encoder", photos.encoder, "--out", tmp_path / "features").code == 0
    shutil.rmtree(tmp_path / "disk")
    assert [(a.id, a.label, a.error) for a in photos.model.predict(tmp_path / "features")] == expected
    fm.predict_to(photos.model, tmp_path / "features", tmp_path / "answers")
    assert [(row["id"], row["label"], row["error"]) for row in rows_in(tmp_path / "answers")] == expected
    (tmp_path / "features" / "part-000001.parquet").unlink()
    with pytest.raises(fm.InputError, match="unfinished"):
        photos.model.predict(tmp_path / "features")


def test_large_files_are_read_in_pieces_with_the_same_result(files, photos, tmp_path, monkeypatch):
    manifest = manifest_of(photos, tmp_path, copies=2)
    ids, paths = zip(*(line.split(",") for line in manifest.read_text().splitlines()[1:]), strict=True)
    pq.write_table(pa.table({"id": range(len(ids)), "file": paths}), tmp_path / "manifest.parquet")
    np.savez_compressed(tmp_path / "named.npz", X=files.world.X, ids=np.arange(480)[::-1])
    cases = [(photos.model, manifest), (photos.model, tmp_path / "manifest.parquet")]
    cases += [(files.model, files.features), (files.model, tmp_path / "named.npz")]
    whole = [[answer[:2] for answer in model.predict(path)] for model, path in cases]
    monkeypatch.setattr(streams, "_LARGE_FILE", 0)
    monkeypatch.setattr(streams, "_PIECE", 50)
    assert [[answer[:2] for answer in model.predict(path)] for model, path in cases] == whole
    assert max(map(len, streams.stream_inputs([files.features]).pieces())) == 50
    assert max(map(len, streams.stream_inputs([tmp_path / "manifest.parquet"]).pieces())) == 50


def test_a_two_node_ray_cluster_gives_the_same_answers_although_a_worker_is_killed(files, many, tmp_path):
    features, expected = many
    with ray_data.on_loopback():
        import psutil
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "object_store_memory": 10**8}
        cluster = Cluster(True, head_node_args=node | {"include_dashboard": False}, enable_token_auth=False)
        try:
            cluster.add_node(**node)
            assert cluster.address.startswith("127.0.0.1:")
            process = start(
                "predict",
                files.saved,
                features,
                "--out",
                tmp_path,
                "--engine",
                "ray",
                "--ray-address",
                cluster.address,
            )
            wait_for_parts(process, tmp_path, 3)
            ours = psutil.Process().children(recursive=True)
            workers = [child for child in ours if child.name().startswith("ray::MapWorker")]
            assert len({worker.ppid() for worker in workers}) == 2
            workers[0].kill()
            assert len(list(tmp_path.glob("part-*"))) < 150
            listening = {
                c.laddr.ip
                for child in ours
                if child.is_running()
                for c in child.net_connections()
                if c.status == "LISTEN"
            }
            assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
            assert "38400 rows" in process.communicate(timeout=240)[0]
        finally:
            cluster.shutdown()
    found = rows_in(tmp_path)
    assert [(row["id"], row["label"]) for row in found] == [(row["id"], row["label"]) for row in expected]
    # Another number of threads can change the last digit.
    np.testing.assert_allclose(
        *([row["confidence"] for row in rows] for rows in (found, expected)), atol=1e-4
    )


def test_a_benchmark_spreads_over_a_ray_of_its_own(files):
    local, spread = (
        fm.benchmark(files.features, files.table, seeds=2, engine=engine).runs for engine in ("local", "ray")
    )
    assert [run["zsl"] for run in spread] == [run["zsl"] for run in local]


def test_a_part_that_kills_every_worker_ends_the_job(files, tmp_path, monkeypatch):
    def retrying(engine, make_worker, numbers):
        for _ in range(100):
            with suppress(SystemExit):
                yield numbers[0], make_worker()(numbers[0])

    with monkeypatch.context() as patch, pytest.raises(fm.InputError, match=r"6 workers died.*part-000000"):
        patch.setattr(fm.Engine, "run", retrying)
        patch.setattr(fm.Recognizer, "batches", lambda *_: sys.exit())
        fm.predict_to(files.model, files.world.X, tmp_path)
    assert fm.predict_to(files.model, files.world.X, tmp_path).done == 480


@pytest.mark.parametrize("address", [None, "local", "auto"])
def test_every_way_to_ask_for_a_private_ray_keeps_it_on_loopback(monkeypatch, address):
    def init(address, **options):
        raise ValueError(f"{address}, open to others: {os.environ.get('RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER')}")

    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setattr("ray.init", init)
    with pytest.raises(fm.InputError, match="local, open to others: 0"):
        list(fm.Engine("ray", address).run(lambda: abs, [1]))


def test_one_blank_id_costs_no_other_row_its_own(tmp_path):
    (tmp_path / "manifest.csv").write_text("id,path\nfirst,a.jpg\n,b.jpg\nthird,c.jpg\n")
    (piece,) = streams.stream_inputs([tmp_path / "manifest.csv"]).pieces()
    assert piece.ids.tolist() == ["first", "b.jpg", "third"]
