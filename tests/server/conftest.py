import base64
import contextlib
import json
import threading

import httpx2
import pytest

from scripted import ScriptedLLM, picture, picture_file, scripted_engine
from visprog import Box, Context, Image, Objects, Reading, module
from visprog.cli import main
from visprog.server.app import create_app
from visprog.server.listen import address_of, http_server, open_socket

PROGRAMS = {
    "How many cups are there?": 'count(find("cup"))',
    "How many spoons are there?": 'count(find("spoon"))',
    "Are there more cups than spoons?": 'count(find("cup")) > count(find("spoon"))',
    "And how many of those are red?": 'count(filter(those, "red"))',
    "Does the left have more cups?": 'count(find("cup", left)) > count(find("cup", right))',
    "Show the largest cup.": 'crop(largest(find("cup")))',
    "Why?": "evidence",
    "How many cups are there in all?": 'sum(count(find("cup", i)) for i in images)',
    "How many cups and how many spoons are there?": (
        '{"cups": count(find("cup")), "spoons": count(find("spoon"))}'
    ),
    "What color is each cup?": '[query("color", x) for x in find("cup")]',
    "Blur the cups in every photo.": '[blur(find("cup", i), i) for i in images]',
    "Blur the cups.": 'blur(find("cup"))',
    "Blur the faces.": "blur(faces())",
    "photos with a spoon": 'find("spoon")',
    "What is the price?": "price(image)",
    "How many people cross the gate?": 'count(crossing(find("person"), "gate"))',
    "Black out the people.": 'black_out(find("person"))',
    "Count the cups slowly.": 'count(held(find("cup")))',
}


@module(kind="reading")
def price(image: Image, context: Context) -> str:
    """The price that is written on it."""
    words = [
        Reading(text, Box(10 + 60 * n, 90, 60 + 60 * n, 110), 0.9)
        for n, text in enumerate(("RM", "4.40", "9.99"))
    ]
    context.words(image, words, used=words[2:], runner_up=words[1:2])
    return "9.99"


class Site:
    """A real server on a free loopback port, and a client for it. The module `held` waits for `gate`."""

    def __init__(self, stack, examples_file, backends=None, settings=None, port=0, **options):
        self.gate, self.holding, self.examples_file = threading.Event(), threading.Event(), examples_file

        @module(cache=False)
        def held(objects: Objects) -> Objects:
            """The same objects, once the test lets them through."""
            self.holding.set()
            assert self.gate.wait(60)
            return objects

        backends = {"llm": ScriptedLLM(PROGRAMS)} | (backends or {})
        self.engine = scripted_engine(modules=[held, price], settings=settings or {}, **backends)
        self.models = self.engine.models.loaded
        stack = self.stack = stack.enter_context(contextlib.ExitStack())
        listener = stack.enter_context(open_socket("127.0.0.1", port, None))
        server = http_server(create_app(self.engine, examples_file=examples_file, **options))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        stack.callback(self.gate.set)
        self.url, self.port = address_of(listener), listener.getsockname()[1]
        self.http = stack.enter_context(httpx2.Client(base_url=self.url, trust_env=False, timeout=60))

    def stop(self):
        self.stack.close()
        return self.port

    @contextlib.contextmanager
    def busy(self):
        """Other requests that need the models wait until the block ends."""
        self.gate.clear()
        self.holding.clear()
        with self.events("Count the cups slowly.") as events:
            assert self.holding.wait(60)
            yield
            self.gate.set()
            list(events)

    @staticmethod
    def image(*things):
        return {"data": base64.b64encode(Image(picture(*things)).encode()).decode()}

    def post(self, route, expect=200, **body):
        reply = self.http.post(f"/api/{route}", json=body)
        assert reply.status_code == expect, reply.text
        return reply.json()

    def get(self, route, expect=200, **query):
        reply = self.http.get(f"/api/{route}", params=query)
        assert reply.status_code == expect, reply.text
        return reply.json()

    def ask(self, question="How many cups are there?", **body):
        return self.post("ask", **{"question": question, "images": [self.image()]} | body)

    @contextlib.contextmanager
    def events(self, question):
        body = {"question": question, "images": [self.image()], "stream": True}
        with self.http.stream("POST", "/api/ask", json=body) as reply:
            yield (event for event in map(json.loads, reply.iter_lines()) if event["event"] != "waiting")


@pytest.fixture
def serve(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda **options: Site(stack, tmp_path / "examples.txt", **options)


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture
def batch(tmp_path, scripted_environment):
    """shared/out: the cups counted in shared/photos, where N.png shows N. More cups leave more doubt."""
    photos, out = tmp_path / "shared" / "photos", tmp_path / "shared" / "out"
    for n in (1, 2, 3):
        picture_file(photos / f"{n}.png", [("cup", (10 + 50 * i, 20, 50 + 50 * i, 60)) for i in range(n)])
    (photos / "broken.png").write_text("not an image")
    assert main(["batch", "How many cups are there?", str(photos), "--out", str(out)]) == 3
    return out


@pytest.fixture
def visit(page, tmp_path):
    """Open a site and pick a photo. Nothing may be fetched from elsewhere, or break the content policy."""
    from playwright.sync_api import expect

    strays = []

    def visit(site, *files):
        local = (site.url, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(local) or strays.append(request.url))
        page.on("console", lambda message: "Content Security" in message.text and strays.append(message.text))
        page.goto(site.url)
        page.set_input_files("#files", files or picture_file(tmp_path / "table.png"))

    expect.set_options(timeout=60_000)
    yield visit
    assert not strays
