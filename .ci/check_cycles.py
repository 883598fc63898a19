"""Fail if files import one another in a circle, even inside a function or under TYPE_CHECKING."""

import sys

import grimp
import networkx

imports = grimp.build_graph("visprog", "visprog_modules", cache_dir=None)
graph = networkx.DiGraph({name: imports.find_modules_directly_imported_by(name) for name in imports.modules})
circles = [group for group in networkx.strongly_connected_components(graph) if len(group) > 1]
for group in circles:
    print("A cycle:", " -> ".join(name for name, _ in networkx.find_cycle(graph.subgraph(group))))
if circles:
    sys.exit(1)
print(f"No cycle among {len(graph)} files.")
