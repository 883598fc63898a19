"""Declarations of modules and back ends, the roles between them, and plug-in loading."""

from .backends import Backend, BackendConfig, ModelStore, backend
from .context import Context
from .modules import Expression, Module, Value, module
from .registry import Registry
from .roles import ROLES, role

__all__ = [
    "ROLES",
    "Backend",
    "BackendConfig",
    "Context",
    "Expression",
    "ModelStore",
    "Module",
    "Registry",
    "Value",
    "backend",
    "module",
    "role",
]
