"""Planning and running put together, and the record of a run."""

# ruff: noqa: F401

from .engine import Engine, check_image_count, open_inputs
from .recording import plan_from_record, plan_record
from .result import Result
