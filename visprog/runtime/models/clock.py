"""The time of a run, by stage."""

import time

from .models import Models


class Clock:
    """Splits the time since it was made into loading models, planning and running."""

    def __init__(self, models: Models) -> None:
        self.models, self.loading, self.started = models, models.load_seconds, time.perf_counter()

    def read(self, planning: float) -> dict[str, float]:
        total, load = time.perf_counter() - self.started, self.models.load_seconds - self.loading
        stages = {"load": load, "plan": planning, "run": max(total - load - planning, 0.0), "total": total}
        return {stage: round(seconds, 4) for stage, seconds in stages.items()}
