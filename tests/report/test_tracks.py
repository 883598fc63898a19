"""The report of a run on a video."""

from pathlib import Path

import pytest
from clips import clip_file, walker

from scripted import scripted_engine
from visprog import load_trace
from visprog.report import render_report

STORED = Path(__file__).parents[1] / "fixtures" / "v3" / "trace.json"


@pytest.fixture
def clip(tmp_path):
    return clip_file(tmp_path / "a.mkv", walker("person", (10, 40), (170, 40), range(10)), frames=20)


def test_it_shows_the_path_the_zone_the_timeline_and_the_crops(clip):
    zones = {"<gate>": (0.5, 0, 0.5, 1)}
    html = scripted_engine().run('count(crossing(find("person")))', clip, zones=zones).report()
    assert '<polyline class="path" points="20.0,55.0 ' in html
    assert '<polygon class="zone" points="100.0,0.0 100.0,120.0"/>' in html and "&lt;gate&gt;" in html
    assert '<rect x="0%" width="45%"' in html and "0:00 to 0:00.9" in html
    assert html.count("<img src=") >= 5


def test_that_of_a_hiding_edit_has_no_crops(clip):
    html = scripted_engine().run('black_out(find("person"))', clip).report()
    assert 'class="timeline"' in html and "<img src=" not in html


def test_a_stored_trace_of_format_3_opens_whole():
    trace = load_trace(STORED)
    assert (trace.format, trace.answer, len(trace.tracks), list(trace.zones)) == (3, "1", 1, ["gate"])
    assert trace.corrections[0].merge and 'class="timeline"' in render_report(trace)
