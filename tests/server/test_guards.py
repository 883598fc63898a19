"""Every server here is on loopback. Other addresses and names appear only as text."""

import asyncio
import mimetypes
import socket
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import httpx2
import pytest

from scripted import ScriptedDetector, ScriptedLLM, picture, picture_file, scripted_engine
from visprog import Image, InputError, limits
from visprog.server import listen
from visprog.server.access import check_exposure
from visprog.server.app import create_app
from visprog.server.listen import open_socket
from visprog.server.workbench import Store
from visprog.server.worker import Worker

TOKEN = "a-token-for-these-tests"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "photos.example", "localhost.example"])
def test_any_address_but_loopback_needs_a_token(host):
    with pytest.raises(InputError, match="needs a token"):
        check_exposure(host, None)
    with pytest.raises(InputError, match="at least 16"):
        check_exposure(host, "short")
    check_exposure(host, TOKEN)


def test_the_rule_is_applied_before_anything_listens(monkeypatch):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it tried to listen"))
    with pytest.raises(InputError, match="needs a token"):
        open_socket("photos.example", 0, None)


def test_a_port_in_use_is_reported():
    with open_socket("127.0.0.1", 0, None) as first, pytest.raises(InputError, match="another --port"):
        open_socket("127.0.0.1", first.getsockname()[1], None)


def test_host_and_origin(site):
    cases = [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Origin": site.url}, 200),
        ({"Host": "photos.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "photos.example@127.0.0.1"}, 403),
        ({"Host": "photos.example", "Origin": "http://photos.example"}, 403),
        ({"Origin": "http://photos.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ]
    assert [(sent, site.http.get("/api/status", headers=sent).status_code) for sent, _ in cases] == cases


@pytest.mark.parametrize(("token", "code"), [(None, 403), (TOKEN, 200)])
def test_another_machine_is_served_only_with_a_token(tmp_path, token, code):
    app = create_app(scripted_engine(), examples_file=tmp_path / "examples.txt", token=token)
    in_process = httpx2.ASGITransport(app, client=("192.0.2.1", 1))  # no socket is opened
    client = httpx2.AsyncClient(transport=in_process, headers={"Authorization": f"Bearer {TOKEN}"})
    assert asyncio.run(client.get("http://localhost/api/status")).status_code == code


def test_a_token_guards_every_route_of_the_api(serve):
    site = serve(token=TOKEN)
    routes = [
        (m, path) for path, each in site.http.get("/openapi.json").json()["paths"].items() for m in each
    ]
    assert len(routes) > 10
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}):
        assert {site.http.request(*route, headers=headers).status_code for route in routes} == {401}
    site.http.headers.update({"Authorization": f"Bearer {TOKEN}", "Host": "photos.example"})
    assert site.ask()["answer"] == "2"
    assert site.http.get("/api/status", headers={"Origin": "http://other.example"}).status_code == 403


def test_replies_are_not_held_back_for_an_acknowledgement():
    with (
        open_socket("127.0.0.1", 0, None) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_path_must_lie_in_the_given_folders(serve, tmp_path):
    shared, private = tmp_path / "shared", picture_file(tmp_path / "shared-not" / "private.png")
    inside = picture_file(shared / "sub" / "a.png")
    (shared / "alias.png").symlink_to(inside)
    (shared / "link.png").symlink_to(private)
    (shared / "door").symlink_to(private.parent)
    site = serve(folders=[shared])
    cases = {
        str(inside): 200,
        "sub/a.png": 200,
        "alias.png": 200,
        "missing.png": 404,
        "sub": 400,
        "a\0.png": 400,
        f"{site.url}/static/icon.svg": 400,
        private.as_uri(): 400,
        str(private): 403,
        str(private.with_name("missing.png")): 403,
        "../shared-not/private.png": 403,
        "link.png": 403,
        "door/private.png": 403,
    }
    for path, code in cases.items():
        site.ask(images=[{"path": path}], expect=code)
    serve().ask(images=[{"path": str(inside)}], expect=403)
    assert site.http.get("/static/%2e%2e/app.py").status_code == 404


def test_a_program_cannot_load_code(site):
    assert site.post("run", 400, program='__import__("json")', images=[site.image()])["line"] == 1


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("route", ["images", "ask"])
def test_a_large_body_gets_413(serve, route, chunked):
    site, parts = serve(max_upload_mb=0.25), [b"x" * 2**16] * 64
    for _ in range(10):  # more than would fit at once, had their room not been freed
        reply = site.http.post(f"/api/{route}", content=iter(parts) if chunked else b"".join(parts))
        assert reply.status_code == 413
    assert "262,144 bytes" in reply.json()["error"]
    assert site.ask()["answer"] == "2"


def test_ten_uploads_of_nearly_the_largest_size_all_arrive(serve):
    site, halfway = serve(max_upload_mb=1), threading.Barrier(10)
    file = Image(picture()).encode().ljust(60 * 2**14, b"\0")

    def parts():
        yield file[:-1000]
        halfway.wait(60)  # so that all ten are under way at once
        yield file[-1000:]

    def upload(_):
        return site.http.post("/api/images", content=parts(), headers={"Content-Length": str(len(file))})

    with ThreadPoolExecutor(10) as pool:
        images = [{"id": reply.json()["id"]} for reply in pool.map(upload, range(10))]
    assert site.ask("How many cups are there in all?", images=images)["value"] == 20


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHo"])
def test_an_idle_connection_is_closed_but_not_one_that_awaits_its_answer(site, monkeypatch, sent):
    with site.events("Count the cups slowly.") as events:
        monkeypatch.setattr(listen, "_IDLE_SECONDS", 0.2)
        with socket.create_connection(("127.0.0.1", site.port), timeout=60) as idle:
            idle.sendall(sent)
            assert idle.recv(1) == b""
        site.gate.set()
        assert list(events)[-1]["result"]["answer"] == "2"


def test_scripts_are_served_as_scripts_whatever_the_system_says(serve):
    mimetypes.add_type("text/plain", ".js")
    assert serve().http.get("/static/ask.js").headers["content-type"].startswith("text/javascript")


def test_a_step_that_hangs_in_a_model_fails_alone(serve):
    class Hanging(ScriptedDetector):
        def detect(self, images, phrases=()):
            if not self.calls:
                self.calls += images
                site.gate.wait(60)
            return super().detect(images, phrases)

    site = serve(backends={"detector": Hanging(), "llm": ScriptedLLM('count(find("cup"))')})
    assert site.engine.interpreter.step_timeout == 600
    site.engine.interpreter.step_timeout = 1
    assert "--step-timeout" in site.ask()["error"]
    assert len(site.models["detector"].calls) == 1  # it has not returned
    site.engine.interpreter.step_timeout = 60
    assert site.ask()["answer"] == "2"


def test_a_planner_that_hangs_fails_its_own_question(serve, monkeypatch):
    class Hanging(ScriptedLLM):
        def complete(self, prompt):
            if prompt.request == "How many dogs are there?":
                site.gate.wait(10)
            return super().complete(prompt)

    site = serve(backends={"llm": Hanging('count(find("cup"))')})
    site.ask()
    with monkeypatch.context() as patch:
        patch.setattr("visprog.limits.SERVER_STEP_SECONDS", 0.1)
        patch.setattr(site.engine.interpreter, "step_timeout", 0.2)
        assert "Planning took more than 0.2 s" in site.ask("How many dogs are there?")["error"]
    assert site.ask("Count the cups.")["answer"] == "2"


def test_a_model_that_hangs_after_the_run_does_not_hold_up_the_queue(serve):
    class Hanging:
        def look(self, *_):
            site.gate.wait(10)

        segment = look

    site = serve(backends={"open_detector": Hanging(), "segmenter": Hanging()})
    run = site.ask()
    site.engine.interpreter.step_timeout = 0.2
    refused = site.post(f"runs/{run['id']}/alike", 503, step=run["steps"][0]["name"])
    assert "more than 0.2 s" in refused["error"]
    assert "more than 0.2 s" in site.http.get(f"/api/runs/{run['id']}/report").text


@pytest.mark.parametrize("kind", [asyncio.CancelledError, CancelledError, GeneratorExit])
def test_the_worker_outlives_whatever_a_job_raises(kind):
    def job():
        raise kind

    worker = Worker(1)
    assert kind.__name__ in str(worker.submit(job).exception(60))
    assert worker.submit(lambda: 1).result(60) == 1


def test_a_full_queue_gets_429_and_those_in_it_are_answered(serve):
    site = serve(max_queue=1)
    with site.events("Count the cups slowly.") as running:
        assert site.holding.wait(60)
        with site.events("How many spoons are there?") as waiting:
            assert next(waiting) == {"event": "queued", "ahead": 1}
            refused = site.http.post("/api/ask", json={"question": "Why?"})
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "2")
            assert "--max-queue" in refused.json()["error"]
            assert site.post("check", program='find("cup")')["steps"]
            site.gate.set()
            assert [list(events)[-1]["result"]["answer"] for events in (running, waiting)] == ["2", "1"]
    assert site.ask()["answer"] == "2"


def test_a_waiting_request_whose_client_left_is_never_run(site):
    with site.events("Count the cups slowly."):
        assert site.holding.wait(60)
        with site.events("How many spoons are there?") as waiting:
            next(waiting)
        for _ in range(3):  # round trips, in which the server sees the closed connection
            site.get("status")
        site.gate.set()
    site.ask()
    assert "How many spoons are there?" not in [prompt.request for prompt in site.models["llm"].calls]


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_KEPT_RUNS", 2), ("MAX_KEPT_RUN_BYTES", 3 * 200 * 120 * 3)]
)
def test_only_recent_runs_are_kept(serve, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    site = serve()
    first, second, _ = (site.ask()["id"] for _ in range(3))
    assert "most recent" in site.get(f"runs/{first}", 404)["error"]
    assert site.get(f"runs/{second}")["answer"] == "2"


def test_a_store_counts_shared_parts_once_and_drops_the_least_recently_used():
    store = Store("run", "Ask again.", most=10, most_bytes=100)
    first, second = store.add("a", {1: 60}), store.add("b", {1: 60, 2: 30})
    assert store.get(first) == "a"
    store.add("c", {3: 30})
    assert store.get(first) == "a"
    with pytest.raises(InputError):
        store.get(second)
