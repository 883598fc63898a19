import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from faces_of_people import PEOPLE, Faces

from scripted import ScriptedLLM, picture, picture_file
from visprog import BackendError, InputError, load_trace
from visprog.server.client import ask_server

CUPS = "How many cups are there?"


def test_the_result_works_as_a_local_one(site, tmp_path):
    steps = []
    photo = picture_file(tmp_path / "стол 1.png")
    result = ask_server(site.url, CUPS, [photo], on_step=steps.append)
    local = site.engine.ask(CUPS, photo)
    for field in ("status", "answer", "confidence", "explanation", "program", "notes"):
        assert result.to_dict()[field] == local.to_dict()[field]
    assert [step.module for step in steps] == ["find", "count"]
    assert (result.value, result.image, result.failure) == (2, None, None)
    result.save_trace(tmp_path / "trace.json")
    assert load_trace(tmp_path / "trace.json").pictures["image"].name == "стол 1.png"
    assert CUPS in result.report()
    assert result.trace.masks.keys() == local.illustrate().trace.masks.keys() != set()


def test_an_accepted_edit_stays_accepted_once_its_report_is_written(serve):
    held = ask_server(serve(backends={"faces": Faces()}).url, "Blur the faces.", [picture(PEOPLE)])
    accepted = held.accept()
    held.report(), accepted.report()
    assert (held.status, accepted.status, accepted.error, accepted.image.width) == ("unsure", "ok", None, 200)


def test_several_images_arrive_whole_and_no_proxy_is_used_on_loopback(site, tmp_path, monkeypatch):
    photos = [picture_file(tmp_path / f"{n}.png", [("cup", (10, 10, 40 + n, 50))]) for n in range(3)]
    with socket.socket() as proxy:  # bound, so that the port is ours, but not listening
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        remote = ask_server(site.url, "Blur the cups in every photo.", photos).images
    local = site.engine.ask("Blur the cups in every photo.", *photos).images
    assert [(each.name, each.digest) for each in remote] == [(each.name, each.digest) for each in local]
    assert len(remote) == 3


@pytest.mark.parametrize("program", ['crop(find("spoon"))', 'cutout(find("spoon"))'])
def test_an_image_result_arrives_whole(serve, program):
    site = serve(backends={"llm": ScriptedLLM(program)})
    remote = ask_server(site.url, "Show the spoon.", [picture()]).image
    local = site.engine.run(program, picture()).image
    assert np.array_equal(remote.array, local.array)
    assert np.array_equal(remote.alpha, local.alpha)


def test_the_token_comes_from_the_environment(serve, monkeypatch):
    site = serve(token="a-token-for-these-tests")
    with pytest.raises(InputError, match="VISPROG_TOKEN"):
        ask_server(site.url, CUPS, [picture()])
    monkeypatch.setenv("VISPROG_TOKEN", "a-token-for-these-tests")
    assert ask_server(site.url.removeprefix("http://") + "/", CUPS, [picture()]).answer == "2"


def test_a_declined_question_is_bad_input_as_it_is_locally(serve):
    result = ask_server(serve(backends={"llm": ScriptedLLM("decline()")}).url, "Sing.", [picture()])
    assert (result.answer, result.failure.exit_code) == (None, 2)


def test_bad_input_names_its_cause(serve, tmp_path):
    site = serve(max_upload_mb=0.01)
    (tmp_path / "notes.png").write_text("words")
    (tmp_path / "large.png").write_bytes(bytes(20_000))
    for question, image, options, cause in [
        (" ", picture(), {}, "question is empty"),
        (CUPS, tmp_path / "missing.png", {}, "no such file"),
        (CUPS, tmp_path / "notes.png", {}, "notes.png"),
        (CUPS, tmp_path / "large.png", {}, "large.png has 20,000 bytes"),
        (CUPS, picture(), {"local_flags": ["--llm", "--no-cache"]}, "--llm, --no-cache cannot be used"),
    ]:
        with pytest.raises(InputError, match=cause):
            ask_server(site.url, question, [image], **options)
    with pytest.raises(InputError, match="such as http"):
        ask_server(tmp_path.as_uri(), CUPS, [picture()])


def test_a_server_that_is_not_running_is_an_error():
    with socket.socket() as silent:  # bound, so that the port is ours, but not listening
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(BackendError, match="Start one with `visprog serve`"):
            ask_server(f"127.0.0.1:{silent.getsockname()[1]}", CUPS, [picture()])


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys, visprog.server.client; print(*{'fastapi', 'torch', 'uvicorn'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


@pytest.mark.usefixtures("scripted_environment")
def test_the_command_serves_on_loopback_loads_each_model_once_and_stops_on_ctrl_c(tmp_path, monkeypatch):
    monkeypatch.setenv("SCRIPTED_LOADS", str(tmp_path / "loads"))
    code = "import signal, sys, visprog.cli; signal.signal(2, signal.default_int_handler); "
    command = [sys.executable, "-c", code + "sys.exit(visprog.cli.main())", "serve", "--port", "0"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, cwd=tmp_path) as server:
        try:
            url = server.stdout.readline().strip()
            answers = [ask_server(url, CUPS, [image]).answer for image in (picture(), picture([]))]
        finally:
            server.send_signal(signal.SIGINT)
        assert "Traceback" not in server.communicate(timeout=60)[1]
    assert url.startswith("http://127.0.0.1:")
    assert answers == ["2", "0"]
    assert (tmp_path / "loads").read_text().split().count("detector") == 1
