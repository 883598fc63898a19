import pytest
from colour_features import Blobs, ColourFeatures

from scripted import scripted_engine
from visprog.teaching import finder, network, views


@pytest.fixture(autouse=True, scope="module")
def brief_training():
    """Flat colours take far less learning than photos do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finder, "STEPS", 250)
        patch.setattr(views, "_VARIANTS", views._VARIANTS[:1])
        for name in ("_NEAR", "_BACKGROUND", "_MISTAKEN"):
            patch.setattr(network, name, getattr(network, name) // 8)
        yield


@pytest.fixture
def engine_with():
    return lambda *files: scripted_engine(
        settings={"concepts": list(map(str, files))}, features=ColourFeatures(), open_detector=Blobs()
    )
