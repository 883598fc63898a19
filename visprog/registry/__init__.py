"""Declarations of modules and back ends, the roles between them, and plug-in loading."""

from .backends import Backend as Backend
from .backends import BackendConfig as BackendConfig
from .backends import ModelStore as ModelStore
from .backends import backend as backend
from .context import Context as Context
from .modules import Expression as Expression
from .modules import Module as Module
from .modules import Value as Value
from .modules import module as module
from .registry import Registry as Registry
from .roles import ROLES as ROLES
from .roles import role as role
