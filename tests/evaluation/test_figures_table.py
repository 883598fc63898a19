from benchmarks import figures
from scripted import ScriptedVQA, scripted_engine
from visprog.evaluation import Mode, evaluate


def test_the_table_has_what_has_finished_and_a_baseline_is_not_run_again(engine, questions, tmp_path):
    evaluate(engine, questions, tmp_path / "visprog/vsr", progress=False)
    baseline = scripted_engine(vqa=ScriptedVQA({"Is there a dog?": "no", "Is there any spoon?": "no"}))
    for folder in ("BLIP/vsr", "BLIP/gqa"):
        evaluate(baseline, questions, tmp_path / folder, Mode("direct"), progress=False)
    figures.measure(tmp_path / "no data", tmp_path, "held-out", "vsr", "BLIP")
    _, _, vsr, gqa = (line.split(" | ") for line in figures.page(tmp_path).splitlines())
    assert vsr[2:7] == ["6", "33 (10 to 70)", "83 (44 to 97)", "50 (19 to 81)", ""]
    assert vsr[7].startswith("+33 (") and gqa[4:6] == ["", "50 (19 to 81)"]
