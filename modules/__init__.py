"""The built-in modules and back ends. They load through the same entry point as any other plug-in."""

import importlib
import pkgutil

for _file in pkgutil.iter_modules(__path__):
    importlib.import_module(f".{_file.name}", __name__)
