"""One job over many items. `run_batch` runs one, `Folder` reads it, and `Review` corrects its items.

`eval` shares the folder, the runner and the gallery.
"""

from .cluster import Cluster
from .engines import describe_engine, engine_for
from .items import Inputs, Item, Panel, Row, Task
from .job import run_batch
from .output.gallery import write_gallery
from .review import Review, reopen
from .runner import Tally, open_job, progress_bar, run_items
from .store.folder import Folder, Stale
from .store.item import StoredItem
from .store.spec import Spec
from .upkeep import outdated

__all__ = [
    "Cluster",
    "Folder",
    "Inputs",
    "Item",
    "Panel",
    "Review",
    "Row",
    "Spec",
    "Stale",
    "StoredItem",
    "Tally",
    "Task",
    "describe_engine",
    "engine_for",
    "open_job",
    "outdated",
    "progress_bar",
    "reopen",
    "run_batch",
    "run_items",
    "write_gallery",
]
