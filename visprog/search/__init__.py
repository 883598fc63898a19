"""The photos of an archive for which a yes/no program says yes, likeliest first.

for hit in search("photos where someone has no helmet", "site/", top=5):
    print(hit.path, hit.confidence, hit.explanation)
"""

from .indexing import index_photos
from .job import Coverage, Hit, Search, search

__all__ = ["Coverage", "Hit", "Search", "index_photos", "search"]
