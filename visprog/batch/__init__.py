"""One job over many items: the runner, the output folder and the gallery, which `eval` shares.

    with open_job(out, "eval", {"data set": name, **describe_engine(engine)}) as folder:
        tally = run_items(folder, items, task)
        write_gallery(folder, title, [Panel("Accuracy", html)])

`Folder(path)` reads one. `Review` lets a person accept and correct the items of a batch.
"""

from .cluster import Cluster
from .description import describe_engine
from .items import Inputs, Item, Panel, Row, Task
from .job import run_batch
from .output.folder import Folder
from .output.gallery import write_gallery
from .output.opening import open_job
from .output.records import PICTURE_SIZE, small_pictures
from .review import Review, Stale, record_correction, reopen, version_of
from .runner import Tally, run_items

__all__ = [
    "PICTURE_SIZE",
    "Cluster",
    "Folder",
    "Inputs",
    "Item",
    "Panel",
    "Review",
    "Row",
    "Stale",
    "Tally",
    "Task",
    "describe_engine",
    "open_job",
    "record_correction",
    "reopen",
    "run_batch",
    "run_items",
    "small_pictures",
    "version_of",
    "write_gallery",
]
