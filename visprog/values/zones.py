"""Lines and polygons that a person marks on a picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError

Zones = Mapping[str, Sequence[float]]  # by name: x, y, x, y, ...
_MOST_POINTS = 200


@dataclass(frozen=True)
class Zone:
    """Two points are a line, and more a polygon. They are fractions of the picture, from its top left."""

    name: str
    points: tuple[float, ...]  # x, y, x, y, ...

    @classmethod
    def checked(cls, name: str, numbers: Sequence[float | str]) -> "Zone":
        try:
            points = tuple(map(float, numbers))
        except (TypeError, ValueError):
            points = ()
        if not name.strip() or len(points) % 2 or not 4 <= len(points) <= 2 * _MOST_POINTS:
            raise InputError(
                f"The zone '{name}' needs a name, and an X and a Y for each of 2 to {_MOST_POINTS} points, "
                "as in --zone gate=0.5,0,0.5,1."
            )
        if not all(0 <= number <= 1 for number in points):
            raise InputError(
                f"The points of the zone '{name}' must be fractions of the picture, from 0 to 1. "
                "Divide pixels by the picture's width and height."
            )
        zone = cls(name.strip(), points)
        sides = zone.corners(1, 1) - points[:2]
        if np.linalg.matrix_rank(sides) < (1 if zone.is_line else 2):
            fault = "has no length" if zone.is_line else "has no area"
            raise InputError(f"The zone '{name}' {fault}. Move its points apart.")
        return zone

    @property
    def is_line(self) -> bool:
        return len(self.points) == 4

    def corners(self, width: float, height: float) -> np.ndarray:
        """Its points in pixels, a row each."""
        return np.reshape(self.points, (-1, 2)) * (width, height)


def checked_zones(zones: Zones) -> dict[str, Zone]:
    return {zone.name: zone for zone in (Zone.checked(name, points) for name, points in zones.items())}
