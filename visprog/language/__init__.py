"""The step language: parsing, checking, compiling and printing."""

from .compiler import compile_program
from .parser import ProgramError
from .printer import format_constant, format_expression, format_step, format_steps
from .signature import ALL_INPUTS, INPUT, REQUIRED, THE, Parameter, Signature
from .steps import (
    IMAGES,
    INPUTS,
    Argument,
    Body,
    Constant,
    Formula,
    Operation,
    Program,
    Ref,
    Step,
    input_names,
)

__all__ = [
    "ALL_INPUTS",
    "IMAGES",
    "INPUT",
    "INPUTS",
    "REQUIRED",
    "THE",
    "Argument",
    "Body",
    "Constant",
    "Formula",
    "Operation",
    "Parameter",
    "Program",
    "ProgramError",
    "Ref",
    "Signature",
    "Step",
    "compile_program",
    "format_constant",
    "format_expression",
    "format_step",
    "format_steps",
    "input_names",
]
