"""Every request here goes to the app in this process, whatever address its headers name."""

import asyncio
import logging
import socket
import sys
from contextlib import closing

import httpx
import pytest
from fastapi.testclient import TestClient

import fieldmark as fm
from fieldmark.serve import guard, running

ROW = [0.5] * 32
TOKEN = {"Authorization": "Bearer sesame"}


def client_of(model, **access):
    return TestClient(fm.create_app(model, **access), "http://127.0.0.1:8000")


def test_only_the_servers_own_names_are_accepted(model):
    client = client_of(model, allow_hosts=["Birds.example"])
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:9", "[::1]:8000", "birds.example:443"):
        assert client.get("/health", headers={"Host": host}).status_code == 200
    for host in ("other.example", "localhost.other.example", "localhost@other.example", "192.0.2.1", ""):
        response = client.get("/", headers={"Host": host})
        assert response.status_code == 400 and "--allow-host" in response.json()["detail"]


def test_pages_of_other_sites_are_refused(model):
    client = client_of(model)
    origins = {
        "http://127.0.0.1:8000": 200,
        "http://127.0.0.1:9": 403,
        "https://other.example": 403,
        "null": 403,
    }
    for origin, status in origins.items():
        assert client.post("/predict", json=ROW, headers={"Origin": origin}).status_code == status


def test_a_token_guards_everything_about_the_model(model):
    client = client_of(model, token="sesame")
    for path in ("/classes", "/traits", "/model", "/openapi.json"):
        assert [client.get(path, headers=given).status_code for given in ({}, TOKEN)] == [401, 200]
    for wrong in ("", "Bearer", "Bearer sesam", "Basic sesame", "Bearer sésame".encode()):
        assert client.post("/predict", json=ROW, headers={"Authorization": wrong}).status_code == 401
    assert client.post("/predict", json=ROW, headers=TOKEN).status_code == 200
    assert client.get("/health").status_code == 200
    assert "kind 0" not in client.get("/").text


def test_an_app_without_a_token_answers_only_its_own_machine(model):
    for token, status in ((None, 403), ("sesame", 200)):
        client = TestClient(fm.create_app(model, token=token), client=("192.0.2.1", 5000))
        assert client.get("/classes", headers=TOKEN).status_code == status


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "birds.example"])
def test_listening_beyond_loopback_needs_a_token(cli, model, monkeypatch, tmp_path, host):
    monkeypatch.setattr(running, "_bound", lambda *_: pytest.fail("It tried to listen."))
    monkeypatch.setenv("FIELDMARK_TOKEN", "")
    model.save(tmp_path / "m.fieldmark")
    run = cli("serve", tmp_path / "m.fieldmark", "--host", host)
    assert run.code == 2 and "needs a token" in run.err
    with pytest.raises(fm.InputError, match="needs a token"):
        fm.run_server(model, host=host)


@pytest.mark.parametrize(
    "access", [{"token": ""}, {"max_queue": 0}, {"max_upload_mb": 0}, {"allow_hosts": "birds.example:80"}]
)
def test_senseless_settings(model, access):
    with pytest.raises(fm.InputError):
        fm.create_app(model, **access)


def test_a_busy_port(model):
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(fm.InputError, match="another --port"):
        fm.run_server(model, port=busy.getsockname()[1])


def test_serving_leaves_the_callers_log_file_open(model, monkeypatch, tmp_path):
    monkeypatch.setattr("uvicorn.Server.run", lambda *_: None)
    with closing(logging.FileHandler(tmp_path / "log", "w")) as handler:
        fm.run_server(model, port=0)
        handler.emit(logging.makeLogRecord({"msg": "afterwards"}))
    assert (tmp_path / "log").read_text() == "afterwards\n"


def test_connections_send_without_delay():
    with running._bound("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_the_missing_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    with pytest.raises(fm.FieldmarkError, match=r"\[serve\]"):
        fm.create_app(model)


def test_large_uploads_are_refused_whether_or_not_they_say_their_size(model):
    client, multipart = client_of(model, max_upload_mb=0.001), "multipart/form-data; boundary=b"
    for request in (
        {"content": b"x" * 1001},
        {"content": iter([b"x" * 600] * 2)},
        {"content": iter([b"x" * 600] * 2), "headers": {"Content-Type": multipart}},
    ):
        response = client.post("/predict", **request)
        assert response.status_code == 413 and "0.001 MB" in response.json()["detail"]
    assert client.post("/predict", json=ROW).status_code == 200


def test_a_full_queue_refuses_until_a_stalled_upload_is_dropped(model, monkeypatch):
    monkeypatch.setattr(guard, "_SECONDS_OF_SILENCE", 0.5)

    async def scene():
        transport, started = httpx.ASGITransport(fm.create_app(model, max_queue=1)), asyncio.Event()
        client = httpx.AsyncClient(transport=transport, base_url="http://localhost")

        async def stalling():
            yield b"["
            started.set()
            await asyncio.Event().wait()

        stalled = asyncio.create_task(client.post("/predict", content=stalling()))
        await started.wait()
        refused = await client.post("/predict", json=ROW)
        return refused, await client.get("/health"), await stalled, await client.post("/predict", json=ROW)

    responses = asyncio.run(scene())
    assert [response.status_code for response in responses] == [429, 200, 408, 200]
    assert responses[0].headers["Retry-After"] == "1"
