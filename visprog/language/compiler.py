"""Check a program's names, arguments and types, and flatten it to steps."""

import ast
import copy
from collections.abc import Mapping

from ..errors import nearest
from ..values import SCALARS, Type
from .chains import EDITED, as_columns, canvases
from .expressions import FormulaChecker, Typed
from .loops import LoopChecker
from .operators import CONSTANT, REDUCERS
from .parser import ProgramError, Source, parse, parse_formula
from .signature import ALL_INPUTS, INPUT, REQUIRED, THE, Parameter, Signature, settling_module
from .steps import IMAGES, INPUTS, PICTURES, Constant, Formula, Program, Ref, input_names

_PYTHON_HABITS = {"detect": "find", "locate": "find", "vqa": "ask"}


def compile_program(text: str, signatures: Mapping[str, Signature], images: int | None = None) -> Program:
    """Compile `text`, or raise ProgramError. `images` is how many it will be given, when that is known."""
    source, statements = parse(text)
    return _Compiler(source, signatures, images, statements).program()


class _Compiler(LoopChecker):
    def __init__(
        self, source: Source, signatures: Mapping[str, Signature], images: int | None, body: list[ast.stmt]
    ) -> None:
        super().__init__(source, body)
        self.signatures, self.images, self.body = signatures, images, body
        self.edited = ""  # the input that the lines so far have edited

    def program(self) -> Program:
        lines = [(isinstance(statement, ast.Expr), self.statement(statement)) for statement in self.body]
        (bare, result), picture = lines[-1], None
        if result.type is Type.NONE:
            raise self.source.error(result.node, "the last line is the result, and it cannot be None")
        answers = [line for alone, line in lines if alone and line.type not in (*PICTURES, Type.NONE)]
        if bare and answers and self.edited:
            result, picture = answers[-1], self.variables[EDITED][0].name
        return Program(self.table.steps, result.value.name, result.type, self.source.text.strip(), picture)

    def line(self, node: ast.expr) -> Typed:
        """A line that is not assigned. If it is an edit, it works on what the edits before it made."""
        onward = copy.deepcopy(node)
        names = canvases(onward, self.signatures)
        inputs = {name.id.lower() for name in names}
        if continues := inputs == {self.edited}:
            for name in names:
                name.id = EDITED
        result = self.named(self.check(onward if continues else as_columns(node)))
        if result.type in PICTURES and result.value.name not in (*INPUTS, IMAGES):
            if self.edited and not continues:
                problem = "this picture is not made from the one that was edited before, so that edit is lost"
                raise self.source.error(node, problem, "Name the first, and pass it on: a = blur(faces())")
            self.edited = min(inputs, default=IMAGES if result.type is Type.IMAGES else INPUTS[0])
            self.variables[EDITED] = (result.value, result.type)
        return result

    def statement(self, statement: ast.stmt) -> Typed:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=node):
                self.table.target = (node, name)
                result = self.named(self.check(node))
                self.variables[name] = (result.value, result.type)
                return result
            case ast.Expr(value=node):
                return self.line(node)
            case ast.Assign():
                raise self.source.error(statement, "only one plain name can be assigned", "Write NAME = ...")
            case ast.Import() | ast.ImportFrom():
                hint = "Every module is already available: `visprog modules` lists them."
                raise self.source.error(statement, "imports are not allowed", hint)
            case ast.For():
                hint = 'Write it in one expression: [query("color", x) for x in find("car")]'
                raise self.source.error(statement, "a loop cannot be a statement", hint)
        hint = "The last line is the result. For a choice, write x if condition else y."
        raise self.source.error(statement, "a line must be an expression or an assignment", hint)

    def named(self, typed: Typed) -> Typed:
        if isinstance(typed.value, Constant):
            return self.apply(CONSTANT, [typed], typed.type, typed.node)
        return typed

    def leaf(self, node: ast.expr) -> Typed | None:
        if isinstance(node, ast.Name):
            return Typed(*self.lookup(node.id, node), node)
        if isinstance(node, ast.ListComp | ast.GeneratorExp):
            return self.comprehension(node)
        if isinstance(node, ast.Dict):
            return self.record(node)
        return self.call(node) if isinstance(node, ast.Call) else None

    def lookup(self, name: str, node: ast.expr) -> tuple[Ref, Type]:
        if name in self.variables:
            return self.variables[name]
        if name in (IMAGES, IMAGES.upper()):
            return Ref(IMAGES), Type.IMAGES
        if name.lower() in INPUTS and (name.islower() or name.isupper()):
            return self.input(name.lower(), node), Type.IMAGE
        if name in self.signatures:
            raise self.source.error(node, f"{name} is a module, not a value", f"Call it: {name}(...)")
        inputs = [n for n in INPUTS if not self.images or n in input_names(self.images)] + [IMAGES]
        variables = [variable for variable in self.variables if variable != EDITED]
        match = nearest(name, [*variables, *inputs, *map(str.upper, inputs), "True", "False", "None"])
        hint = f"Did you mean {match}?" if match else f'Assign it first, or put text in quotes: "{name}".'
        raise self.source.error(node, f"{name} is not defined", hint)

    def input(self, name: str, node: ast.expr) -> Ref:
        images = 1 if name == "image" else 2
        if self.images and self.images > 2:
            hint = 'Use picture(n), or a loop such as sum(count(find("dog", i)) for i in images).'
            raise self.source.error(node, f"there are {self.images} images, so say which", hint)
        if self.images == 2 and images == 1:
            problem = "there are two images, so say which"
            raise self.source.error(node, problem, 'Use left or right, as in find("dog", left).')
        if self.images == 1 and images == 2:
            problem = f"{name} is one of two images, but there is only one"
            raise self.source.error(node, problem, "Use image, or give two images.")
        self.images = images
        return Ref(name)

    def call(self, node: ast.Call) -> Typed:
        if not isinstance(node.func, ast.Name):
            raise self.refuse(node.func)
        signature = self.signatures.get(node.func.id)
        if signature is None and node.func.id in REDUCERS:
            return self.reduce(node.func.id, node)
        if signature is None:
            habit = _PYTHON_HABITS.get(node.func.id)
            match = (
                habit if habit in self.signatures else nearest(node.func.id, [*self.signatures, *REDUCERS])
            )
            hint = f"Did you mean {match}?" if match else "`visprog modules` lists the modules."
            raise self.source.error(node.func, f"there is no module {node.func.id}", hint)
        given = self.bind(node, signature)
        arguments: dict[str, Typed] = {}
        for parameter in signature.parameters:
            if parameter.name in given:
                argument = self.argument(given[parameter.name], parameter, signature)
                if parameter.default in (REQUIRED, INPUT) or argument.value != Constant(parameter.default):
                    arguments[parameter.name] = argument
            elif parameter.default is INPUT:
                image = self.loop_image or self.input("image", node)
                arguments[parameter.name] = Typed(image, Type.IMAGE, node)
            elif parameter.default is ALL_INPUTS:
                arguments[parameter.name] = Typed(Ref(IMAGES), Type.IMAGES, node)
            elif parameter.default is REQUIRED:
                problem = f"{signature.name}() is missing its argument {parameter.name}"
                raise self.source.error(node, problem, f"It is {signature}")
        kind = signature.returns or next(iter(arguments.values())).type
        if signature.gives_item:
            kind = self.item_type(next(iter(arguments.values())))
        return self.emit(signature.name, tuple((k, v.value) for k, v in arguments.items()), kind, node)

    def bind(self, node: ast.Call, signature: Signature) -> dict[str, ast.expr]:
        names = [parameter.name for parameter in signature.parameters]
        usage = f"It is {signature}"
        if len(node.args) > len(names):
            raise self.source.error(
                node.args[len(names)], f"{signature.name}() has too many arguments", usage
            )
        given = dict(zip(names, node.args, strict=False))
        for keyword in node.keywords:
            if keyword.arg is None or keyword.arg not in names:
                match = nearest(keyword.arg or "", names)
                problem = f"{signature.name}() has no argument {keyword.arg or '**'}"
                raise self.source.error(keyword, problem, f"Did you mean {match}?" if match else usage)
            if keyword.arg in given:
                raise self.source.error(keyword, f"{signature.name}() is given {keyword.arg} twice", usage)
            given[keyword.arg] = keyword.value
        return given

    def argument(self, node: ast.expr, parameter: Parameter, signature: Signature) -> Typed:
        if parameter.formula:
            return self.formula(node, signature)
        given = self.check(node)
        if not (given.type is Type.TEXT and parameter.types & SCALARS):  # text converts when the step runs
            plain_name = signature.name.lower()  # a classic module goes by the name of the one that it wraps
            name = plain_name if plain_name in self.signatures else signature.name
            self.expect(given, parameter.types, f"{name}()")
        if parameter.choices and isinstance(given.value, Constant) and given.type is Type.TEXT:
            if given.value.value not in parameter.choices:
                raise self.source.error(node, f"{signature.name}() needs one of {parameter.kind}")
            return given
        if parameter.single and given.type is Type.OBJECTS and (step := self.table.step(given.value)):
            the = settling_module(self.signatures)  # a loop's variable, which is no step, is one already
            if the is None:
                problem = f"{signature.name}() needs the module {THE}, which is not loaded"
                raise self.source.error(node, problem)
            if the.name not in (step.module, signature.name):
                return self.emit(the.name, ((the.parameters[0].name, given.value),), given.type, node)
        return given

    def formula(self, node: ast.expr, signature: Signature) -> Typed:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            hint = 'For example: "{ANSWER0} > 1"'
            raise self.source.error(node, f"{signature.name}() needs an expression in quotes", hint)
        try:
            self.constant(node.value, node)
            source, tree = parse_formula(node.value)
            value, kind, _ = FormulaChecker(source, lambda name: self.lookup(name, node)).check(tree)
        except ProgramError as error:
            raise self.source.error(node, f"in the expression, {error.problem}", error.hint) from None
        return Typed(Formula(value), kind, node)

    def suggest(self, given: Typed, wanted: frozenset[Type]) -> str:
        text = self.source.quote(given.node)
        if given.type is Type.OBJECTS:
            for kind, module in ((Type.NUMBER, "count"), (Type.TRUTH, "exists"), (Type.IMAGE, "crop")):
                if kind in wanted:
                    return f"Did you mean {module}({text})?"
        if given.type is Type.IMAGES and Type.IMAGE in wanted:
            return f"Take one with picture(n), or each in turn with [... for i in {text}]."
        if Type.OBJECTS in wanted and given.type is Type.TEXT and isinstance(given.value, Constant):
            return f"Did you mean find({text})?"
        fitting = [name for name, (_, kind) in self.variables.items() if kind in wanted and name != EDITED]
        if fitting and isinstance(given.node, ast.Name):
            return f"Did you mean {nearest(given.node.id, fitting) or fitting[-1]}?"
        if Type.OBJECTS in wanted:
            return 'Objects come from find, as in find("cup").'
        return "`visprog modules` shows what each module takes and gives."
