import io
from concurrent.futures import ThreadPoolExecutor

import PIL.Image
import pytest
from faces_of_people import PEOPLE, Faces

from scripted import ScriptedLLM, picture
from visprog import BackendError, Image
from visprog.planner import read_examples
from visprog.trace import parse_trace

COMPARE = "Are there more cups than spoons?"


def test_a_reply_has_the_fields_of_ask_json_and_can_be_read_again(site):
    run = site.ask()
    assert (run["status"], run["answer"], run["trace"]) == ("ok", "2", None)
    assert [step["module"] for step in run["steps"]] == ["find", "count"]
    assert (run["value"], [each["box"] for each in run["objects"]]) == (
        2,
        [[10, 20, 50, 60], [70, 20, 100, 50]],
    )
    assert site.get(f"runs/{run['id']}") == run


def test_an_upload_shows_upright_and_serves_later_requests(site):
    exif, file = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PIL.Image.fromarray(picture()).save(file, "png", exif=exif)
    upload = site.http.post("/api/images?name=é.png", content=file.getvalue()).json()
    assert (upload["picture"]["name"], upload["picture"]["box"]) == ("é.png", [0, 0, 120, 200])
    assert site.post("run", program='count(find("spoon"))', images=[{"id": upload["id"]}])["answer"] == "1"


def test_the_program_and_each_step_arrive_before_the_run_ends(site):
    with site.events("Count the cups slowly.") as events:
        early = [next(events) for _ in range(4)]
        assert [event["event"] for event in early] == ["queued", "started", "program", "step"]
        assert len(early[-1]["step"]["output"]["items"]) == 2
        site.gate.set()
        assert list(events)[-1]["result"]["answer"] == "2"


def test_a_correction_runs_only_what_is_downstream_and_carries_into_a_follow_up(site):
    first = site.ask(COMPARE)
    cups, _, spoons, spoon_count, _ = first["steps"]
    looks = len(site.models["detector"].calls)
    overrides = {cups["name"]: {"remove": [cups["output"][0]["id"]]}}
    second = site.post(f"runs/{first['id']}/rerun", overrides=overrides, trace=True)
    assert (first["answer"], second["answer"]) == ("yes", "no")
    assert set(second["reused"]) == {spoons["name"], spoon_count["name"]}
    assert [step["name"] for step in second["trace"]["steps"] if step["corrected"]] == [cups["name"]]
    assert len(site.models["detector"].calls) == looks
    assert site.post("ask", question="And how many of those are red?", after=second["id"])["answer"] == "1"
    assert site.get(f"runs/{first['id']}")["answer"] == "yes"


@pytest.mark.parametrize(
    ("step", "change", "answer"),
    [(0, {"add": [[100, 80, 120, 110]]}, "3"), (1, 7, "7"), (1, "five", "5")],
)
def test_overrides(site, step, change, answer):
    run = site.ask()
    overrides = {run["steps"][step]["name"]: change}
    assert site.post(f"runs/{run['id']}/rerun", overrides=overrides)["answer"] == answer


def test_boxes_go_on_the_image_named_and_corrections_are_undone_in_turn_or_restored_elsewhere(site, serve):
    images = [site.image()] * 3
    first = site.post("run", program='[find("cup", i) for i in images]', images=images)
    drawn = {first["steps"][-1]["name"]: {"add": [[0, 80, 30, 110]], "image": "image-3"}}
    second = site.post(f"runs/{first['id']}/rerun", overrides=drawn, trace=True)
    assert [each["image"] for each in second["value"] if each not in first["value"]].count("image-3") == 3
    other = serve()
    restored = other.post("restore", stored=second["trace"], images=images)
    assert restored["value"] == second["value"] and len(restored["value"]) == 7
    undone = other.post(f"runs/{restored['id']}/undo")
    assert undone["value"] == first["value"]
    assert "no correction" in other.post(f"runs/{undone['id']}/undo", 400)["error"]
    assert "stored" in other.post("restore", 400, stored={"steps": 3}, images=images)["error"]


def test_sixty_four_images_are_totalled(site):
    images = [{"id": site.http.post("/api/images", content=Image(picture()).encode()).json()["id"]}] * 64
    assert site.ask("How many cups are there in all?", images=images)["value"] == 128


def test_an_edited_program_is_checked_and_marked(site):
    route = f"runs/{site.ask()['id']}/rerun"
    refused = site.post(route, 400, program='cups = find("cup")\ncuont(cups)')
    assert refused["line"] == 2
    assert "Did you mean count?" in refused["error"]
    edited = site.post(route, program='count(find("cup")) + 1', trace=True)
    assert (edited["answer"], edited["trace"]["program_edited"]) == ("3", True)


def test_a_saved_example_reaches_the_planner_at_once_and_after_a_restart(serve):
    def taught(site):
        site.ask("How many spoons are there?")
        turns = site.models["llm"].calls[-1].nearest
        return [turn.assistant for turn in turns if turn.user == "How many spoons lie there?"]

    site = serve()
    run = site.ask()
    for program in ('count(find("fork"))', 'spoons = find("spoon")\ncount(spoons)'):
        edited = site.post(f"runs/{run['id']}/rerun", program=program)
        for _ in range(2):
            site.post(f"runs/{edited['id']}/example", question="How many spoons lie there?")
    assert len(read_examples(site.examples_file)) == 2
    site.post(f"runs/{run['id']}/example")
    assert site.engine.library.own[0].question == "How many cups are there?"
    assert taught(site) == taught(serve()) == ['count(find("spoon"))']


def test_a_follow_up_is_saved_only_under_a_question_that_stands_alone(site):
    run = site.post("ask", question="And how many of those are red?", after=site.ask()["id"])
    assert "stand alone" in site.post(f"runs/{run['id']}/example", 400)["error"]
    saved = site.post(f"runs/{run['id']}/example", question="How many cups are red?")
    assert saved["program"] == 'count(filter(find("cup"), "red"))'


def test_downloads(site):
    run = site.ask("Show the largest cup.")
    report, trace, image = (site.http.get(f"/api/runs/{run['id']}/{n}") for n in ("report", "trace", "image"))
    assert "Show the largest cup." in report.text
    assert report.headers["content-disposition"].startswith("attachment")
    assert parse_trace(trace.text).answer == run["answer"]
    expected = site.engine.run(run["program"], picture()).image
    assert Image.open(image.content).digest == expected.digest
    assert "not an image" in site.get(f"runs/{site.ask()['id']}/image", 400)["error"]


def test_an_edit_that_may_still_show_something_is_handed_over_only_on_request(serve):
    site = serve(backends={"faces": Faces()})
    run = site.ask("Blur the faces.", images=[site.image(PEOPLE)])
    assert run["status"] == "unsure" and "no face" in run["error"]
    for part in ("image", "images", "clip", "marked"):
        assert "no face" in site.get(f"runs/{run['id']}/{part}", 409)["error"]
    edited = site.http.get(f"/api/runs/{run['id']}/image?anyway=true")
    assert (
        Image.open(edited.content).digest == site.engine.run(run["program"], picture(PEOPLE)).drafts[0].digest
    )
    site.get(f"runs/{run['id']}/image", 409)  # one client's choice does not hold for the next


def test_the_trace_of_a_hiding_edit_has_the_unedited_photo_only_on_request(site):
    run = site.ask("Blur the cups.", trace=True)
    unedited, route = run["trace"]["pictures"]["image"]["data"], f"/api/runs/{run['id']}/trace"
    assert unedited not in site.http.get(route).text
    assert unedited in site.http.get(f"{route}?originals=true").text


def test_the_marked_image_outlines_the_evidence_on_its_own_side(site):
    images = [site.image([]), site.image([("cup", (50, 50, 100, 100))])]
    run = site.post("run", program='count(find("cup", right))', images=images)
    marked = Image.open(site.http.get(f"/api/runs/{run['id']}/marked").content).array.astype(int)
    outline = marked[..., 2] - marked[..., 0] > 100  # nothing else in these pictures is blue
    half = outline.shape[1] // 2
    assert not outline[:, :half].any()
    assert outline[230:245, half + 140 : half + 230].any(axis=0).all()  # the box's lower edge, at 2.4 times


def test_eight_clients_at_once_each_get_their_own_answer(site):
    def client(n):
        cups = [("cup", (20 * i + 2, 10, 20 * i + 16, 40)) for i in range(n)]
        run = site.ask(images=[site.image(cups)])
        overrides = {run["steps"][0]["name"]: {"add": [[0, 80, 30, 110]]}}
        return run["answer"], site.post(f"runs/{run['id']}/rerun", overrides=overrides)["answer"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(client, range(1, 9))) == [(str(n), str(n + 1)) for n in range(1, 9)]


def test_a_model_fault_is_a_failed_run_and_the_server_goes_on(serve):
    site = serve(backends={"llm": ScriptedLLM(BackendError("The key was refused."), 'count(find("cup"))')})
    failed = site.ask()
    assert (failed["status"], failed["error"]) == ("error", "The key was refused.")
    assert "no program" in site.post("ask", 400, question="And those?", after=failed["id"])["error"]
    assert site.ask()["answer"] == "2"


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        ({"question": "  "}, 400, "question is empty"),
        ({"question": "x" * 3000}, 400, "the limit is 2,000"),
        ({"question": None}, 422, "question: "),
        ({"images": []}, 400, "not 0"),
        ({"images": [{"id": "a"}] * 65}, 400, "not 65"),
        ({"images": [{}]}, 422, "exactly one of id, path and data"),
        ({"images": [{"data": "%%%"}]}, 400, "base64"),
        ({"images": [{"data": "aGVsbG8=", "name": "notes.txt"}]}, 400, "notes.txt"),
        ({"images": [{"id": "gone"}]}, 404, "Upload it again"),
        ({"images": [], "after": "gone"}, 404, "Ask again"),
        ({"votes": 1000}, 400, "votes"),
        ({"method": "guess"}, 400, "no method"),
        ({"plugins": ["mine.py"]}, 422, "plugins: Extra"),
        ({"llm_url": "elsewhere"}, 422, "llm_url: Extra"),
    ],
)
def test_a_bad_request_gets_json_with_the_cause(site, body, code, cause):
    problem = site.ask(expect=code, **body)
    assert problem["code"] == code
    assert cause in problem["error"]


def test_errors_outside_the_routes_are_json_too(site):
    as_json = {"content-type": "application/json"}
    replies = {
        404: site.http.get("/api/nothing"),
        405: site.http.get("/api/ask"),
        415: site.http.post("/api/ask", data={"question": "Why?"}),
        422: site.http.post("/api/ask", content="{", headers=as_json),
        400: site.http.post("/api/images", files={"file": b"x"}),
    }
    assert {code: (r.status_code, r.json()["code"]) for code, r in replies.items()} == {
        code: (code, code) for code in replies
    }
    with site.events(" ") as events:
        assert list(events)[-1]["code"] == 400
