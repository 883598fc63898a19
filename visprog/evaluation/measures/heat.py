"""Whether a heat map's hottest cells matter more to its step than others do."""

import random
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ...engine import Engine, Result
from ...illustrate import add_heat_maps, probability_without
from ...trace import Trace
from ...trace.schema import HeatMap
from ..datasets.items import Item, seeded
from ..summary.statistics import share
from .runs import rerun
from .store import Record

_HIDDEN = 0.25  # of the cells
_DRAWS = 3


def delete_cells(engine: Engine, seed: int, item: Item, trace: Trace) -> Record | None:
    """It does not apply when no step put a picture to the VQA model or the matcher."""
    if trace.answer is None or not {"vqa", "matcher"} & trace.models.keys():
        return None
    result, draw = rerun(engine, trace, item.images), random.Random(seeded(seed, item.id))
    add_heat_maps(result)
    maps = [_drops(result, heat_map, draw) for heat_map in result.trace.heat_maps]
    return {"maps": maps} if maps else None


def _drops(result: Result, heat_map: HeatMap, draw: random.Random) -> Record:
    """How much probability the step's output loses without the hottest cells, and without random ones."""
    heat = {(y, x): value for y, row in enumerate(heat_map.grid) for x, value in enumerate(row)}
    count = max(round(_HIDDEN * len(heat)), 2)  # the hottest cell alone would win by definition
    hottest = sorted(heat, key=lambda cell: -heat[cell])[:count]
    whole = probability_without(result, heat_map, [])
    others = (probability_without(result, heat_map, draw.sample(list(heat), count)) for _ in range(_DRAWS))
    return {
        "step": heat_map.step,
        "hottest": round(whole - probability_without(result, heat_map, hottest), 4),
        "random": round(whole - fmean(others), 4),
    }


def figures(records: Sequence[Record]) -> dict[str, Any]:
    """A tie is not a win."""
    maps = [each for record in records for each in record["maps"]]
    drops = {
        f"{k}_drop": round(fmean(m[k] for m in maps), 4) if maps else None for k in ("hottest", "random")
    }
    return {"items": len(records), "hottest_wins": share(m["hottest"] > m["random"] for m in maps), **drops}
