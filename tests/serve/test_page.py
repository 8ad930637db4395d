"""The real command, on a loopback port, used through Chromium and by concurrent clients."""

import base64
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from browsing import PHONE, chromium, fits, visit
from paints import IMAGE, SCRIPT
from playwright.sync_api import expect

import fieldmark as fm

expect.set_options(timeout=30_000)
DROP = """async (encoded) => {
  const files = new DataTransfer();
  files.items.add(new File([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))], "<i>dropped.png"));
  return files;
}"""


@pytest.fixture(scope="module")
def served(paints, tmp_path_factory):
    """The file of a model that lacks paint 03."""
    table, file = paints.table.query("`class` != 'paint 03'"), tmp_path_factory.mktemp("served") / "model"
    fm.fit(paints.manifest, table, encoder=paints.encoder, use=["traits"], precision="float32").save(file)
    return file


@pytest.fixture(scope="module")
def url(served):
    command = [sys.executable, "-m", "fieldmark", "serve", served, "--port=0", "--precision=float32"]
    environment = os.environ | {"FIELDMARK_TOKEN": "sesame"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            started = next(line for line in server.stderr if line.startswith("Serving"))
            yield re.search(r"http://127\.0\.0\.1:\d+", started)[0]
        finally:
            server.terminate()
        assert server.stderr.read() == ""
        assert server.wait() == (1 if os.name == "nt" else -signal.SIGTERM)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def unlock(page, token="sesame"):
    page.get_by_label("needs its token").fill(token)
    page.get_by_role("button", name="Unlock").click()


def test_eight_clients_each_get_their_own_answers(url, served, paints):
    paths = sorted(paints.photos.iterdir())
    client = httpx.Client(headers={"Authorization": "Bearer sesame"}, trust_env=False, timeout=60)

    def ask(path):
        return client.post(f"{url}/predict", files={"f": (path.name, path.read_bytes())}).json()[0]

    with client, ThreadPoolExecutor(8) as clients:
        answers = list(clients.map(ask, paths))
    expected = fm.load(served, precision="float32").predict(paths)
    assert [answer["id"] for answer in answers] == [path.name for path in paths]
    assert [answer["label"] for answer in answers] == [each.label for each in expected]
    assert [answer["confidence"] for answer in answers] == pytest.approx(
        [e.confidence for e in expected], abs=1e-3
    )


def test_dropping_photos(browser, url, paints):
    with visit(browser, url, PHONE) as page:
        unlock(page, "wrong")
        expect(page.get_by_role("alert")).to_contain_text("not the right one")
        unlock(page)
        expect(page.locator("#names")).to_contain_text(IMAGE)
        files = page.evaluate_handle(DROP, base64.b64encode(paints.photo_of(SCRIPT).read_bytes()).decode())
        page.dispatch_event("#drop", "drop", {"dataTransfer": files})
        expect(page.locator(".result h2")).to_contain_text(f"{SCRIPT} unseen")
        expect(page.locator(".result .supporting")).to_contain_text("blue: yes")
        expect(page.locator(".result figcaption")).to_have_text("<i>dropped.png")
        assert page.locator(".guesses li").count() == 4
        page.set_input_files("#files", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"words"})
        expect(page.locator(".result").first).to_contain_text("not a photo")
        assert fits(page)


def test_trying_a_class_changes_this_page_only(browser, url, paints):
    with visit(browser, url) as page, visit(browser, url) as other:
        unlock(page)
        page.get_by_label("Start from").select_option("paint 01")
        expect(page.get_by_label("green (nm)")).to_have_value("40")
        expect(page.get_by_label("dark")).to_be_checked()
        page.set_input_files("#files", paints.photo_of("paint 03"))
        page.get_by_label("green (nm)").fill("128")  # All that sets paint 03 apart.
        page.get_by_label("Name", exact=True).fill("<b>mine</b>")
        page.get_by_role("button", name="Try it").click()
        expect(page.locator(".result h2")).to_contain_text("<b>mine</b> your class")

        unlock(other)
        other.set_input_files("#files", paints.photo_of("paint 03"))
        expect(other.locator(".guesses li")).to_have_count(4)
        assert "mine" not in other.inner_text("main")
        page.get_by_role("button", name="Remove it").click()
        expect(page.locator(".result")).not_to_contain_text("mine")


def test_an_answer_is_shown_without_reasons_that_came_too_late(browser, url, paints):
    def without_reasons(route):
        route.fulfill(json=[paints.model.predict(paints.photo_of("paint 00"))[0].as_dict() | {"why": None}])

    with visit(browser, url) as page:
        unlock(page)
        page.route("**/explain?*", without_reasons)
        page.set_input_files("#files", paints.photo_of("paint 00"))
        expect(page.locator(".result h2")).to_contain_text("paint 00")
        expect(page.locator(".result .why")).to_contain_text("took too long")
