def test_a_tab_cannot_replace_a_truth_that_it_has_not_seen(serve, batch):
    site, truths = (
        serve(folders=[batch.parent]),
        {"1.png": "1", "2.png": "2", "3.png": "4", "broken.png": "0"},
    )
    assert site.get("batches/audit", folder="out")["truths"] == {}
    site.post("batches/sample", folder="out")
    for name, truth in truths.items():
        sample = site.post("batches/truth", folder="out", id=name, truth=truth)
    assert sample["estimate"] == "7 cups in all" and sample["estimate"] in (batch / "audit.html").read_text(
        "utf-8"
    )
    for truth in ("5", ""):
        assert "given as 4" in site.post("batches/truth", 409, folder="out", id="3.png", truth=truth)["error"]
    assert site.post("batches/truth", folder="out", id="3.png", truth="", seen="4")["truths"]["3.png"] == ""
    assert "7 cups" not in "".join(page.read_text("utf-8") for page in batch.glob("audit.html"))
