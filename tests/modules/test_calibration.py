import json
import shutil

import pytest

from scripted import ScriptedDetector, picture, picture_file, scripted_engine
from training import calibrate
from visprog_modules.perception import weighing


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(weighing.file_of("default"), tmp_path)
    monkeypatch.setattr(weighing, "FOLDER", tmp_path)
    weighing.tables_of.cache_clear()
    yield tmp_path
    weighing.tables_of.cache_clear()


def engine_with(model, score):
    detector = ScriptedDetector(score)
    detector.model = model
    return scripted_engine(detector=detector)


def score_of(model):
    return engine_with(model, 0.999).run('find("spoon")', picture()).value[0].score


def test_only_the_fitted_detector_s_scores_are_changed():
    assert score_of("facebook/detr-resnet-50") < 0.99 < score_of("another/detector") == pytest.approx(0.999)


def test_a_file_of_format_1_is_read(folder):
    (folder / "my--detector.toml").write_text("format = 1\n[boxes]\nbias = 3.0\nslope = 0.0\n")
    assert score_of("my/detector") == pytest.approx(0.953, abs=1e-3)


def test_fitting_learns_from_the_tuning_half_that_a_detector_is_too_modest(folder):
    picture_file(folder / "a.png", [("cup", (10, 10, 50, 50))])
    labels = {
        "images": [{"id": n, "file_name": "a.png" if n % 2 == 0 else "never-opened.png"} for n in range(120)],
        "categories": [{"id": 1, "name": "cup"}],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [10, 10, 40, 40]} for n in range(120)],
    }
    (folder / "labels.json").write_text(json.dumps(labels))
    calibrate.main(
        ["boxes", "--labels", str(folder / "labels.json"), str(folder)], engine_with("my/detector", 0.6)
    )
    assert weighing.tables_of("my/detector")["boxes"]["bias"] > 0.5


def test_a_clear_count_of_six_is_more_likely_right_than_not():
    cups = picture([("cup", (x, 10, x + 25, 60)) for x in range(5, 180, 30)])
    result = engine_with("facebook/detr-resnet-50", 0.997).run('count(find("cup"))', cups)
    assert result.answer == "6" and result.confidence > 0.5
