"""The DINOv2 graph against transformers, on random weights."""

import json

import numpy as np
import pytest
import tiny_vision as tiny

from visprog import BackendConfig, Image
from visprog_modules.backends.declarations import dinov2_features


def dinov2(tf, folder):
    processor = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    config = tf.Dinov2Config(
        hidden_size=64, num_hidden_layers=4, num_attention_heads=2, image_size=32, patch_size=4
    )
    return [tiny._shaken(tf.Dinov2Model(config))]


def load(precision):
    return dinov2_features.load(BackendConfig(str(tiny.built(dinov2)), tiny.SCRATCH, "cpu", precision))


@pytest.mark.parametrize(("cells", "shape"), [(8, (5, 8)), (48, (30, 48))])
def test_the_graph_matches_transformers(cells, shape):
    fast, reference = (
        load(p).patches([tiny.noise(400, 250)], cells)[0].astype(float) for p in ("auto", "fp32")
    )
    assert fast.shape == (*shape, 4 * 64)
    assert np.abs(fast - reference).mean() < 0.05


def test_tiles_keep_every_cell_in_its_place():
    features, blank = load("auto"), np.full((200, 200, 3), 128, np.uint8)
    marked = blank.copy()
    marked[120:124, 164:168] = 255
    before, after = (grid.astype(float) for grid in features.patches([Image(blank), Image(marked)], 50))
    assert np.unravel_index(np.abs(after - before).sum(2).argmax(), (50, 50)) == (30, 41)
