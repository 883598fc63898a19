"""One job over many items: the runner, the output folder and the gallery, which `eval` shares.

    with open_job(out, "eval", {"data set": name, **describe_engine(engine)}) as folder:
        tally = run_items(folder, items, task)
        write_gallery(folder, title, [Panel("Accuracy", html)])

`Folder(path)` reads one. `reopen` and `record_correction` let a person correct an item of a batch.
"""

from .cluster import Cluster
from .description import describe_engine
from .items import Inputs, Item, Panel, Row, Task
from .job import run_batch
from .output.folder import Folder, open_job
from .output.gallery import write_gallery
from .output.records import PICTURE_SIZE
from .review import record_correction, reopen
from .runner import Tally, run_items

__all__ = [
    "PICTURE_SIZE",
    "Cluster",
    "Folder",
    "Inputs",
    "Item",
    "Panel",
    "Row",
    "Tally",
    "Task",
    "describe_engine",
    "open_job",
    "record_correction",
    "reopen",
    "run_batch",
    "run_items",
    "write_gallery",
]
