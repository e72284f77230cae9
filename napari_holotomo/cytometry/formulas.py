"""Features that users define by a formula, such as `area_um / size_x^2`.

A formula is parsed, and only the arithmetic listed here is carried out. It is never run as code.
"""

import ast
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError

FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.absolute,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "ln": np.log,
    "log10": np.log10,
    "log2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asinh": np.arcsinh,
    "min": np.minimum,
    "max": np.maximum,
}
FORMULA_HELP = (
    f"Use features, numbers, pi, + - * / ^, parentheses and {', '.join(FUNCTIONS)}. "
    "Put a name with spaces or signs in square brackets: [dry mass]."
)

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_SIGNS = str.maketrans({"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "#": "?"})
_WORD = re.compile(
    r"\[(?P<bracketed>(?:[^\[\]]|\[[^\[\]]*\])+)\]"
    r"|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<name>[^\W\d]\w*)(?P<call>\s*\()?"
)
_MAX_LENGTH = 300  # keeps the depth of the parsed tree within Python's limit


class Columns(Protocol):
    def __getitem__(self, name: str, /) -> ArrayLike: ...


_Step = Callable[[Columns], ArrayLike]


class Formula:
    """A checked formula. A mistake in `text` raises `HolotomoError`.

    Attributes
    ----------
    text : str
    features : tuple of str
        The features that it uses, in the order in which they first appear.
    """

    def __init__(self, text: str) -> None:
        self.text = text.strip().removeprefix("=").strip()
        if len(self.text) > _MAX_LENGTH:
            raise HolotomoError(f"A formula can have at most {_MAX_LENGTH} characters.")
        # Python sees only placeholders, so that any text can be a feature's name.
        self._operands: dict[str, str | float] = {}
        source = _WORD.sub(self._placeholder, self.text).translate(_SIGNS)
        try:
            tree = ast.parse(" ".join(source.split()), mode="eval")
        except (SyntaxError, ValueError):
            raise self._error(f"cannot be read. {FORMULA_HELP}") from None
        self._step = self._compile(tree.body)
        names = (value for value in self._operands.values() if isinstance(value, str))
        self.features = tuple(dict.fromkeys(names))
        if not self.features:
            raise self._error("uses no feature.")

    def check(self, available: Iterable[str]) -> None:
        """Raise `HolotomoError` if the formula uses a feature that is not in `available`."""
        known = set(available)
        if missing := [f'"{name}"' for name in self.features if name not in known]:
            raise self._error(f"uses {' and '.join(missing)}, but there is no such feature.")

    def evaluate(self, columns: Columns) -> np.ndarray:
        """The value for each event, from `columns[name]`. It is NaN where it is not finite."""
        with np.errstate(all="ignore"):
            values = np.asarray(self._step(columns))
        return np.where(np.isfinite(values), values, np.nan)

    def _placeholder(self, word: re.Match[str]) -> str:
        if word["call"]:
            name = word["name"].lower()
            if name == "log":  # spreadsheets and programs disagree about its base
                raise self._error("uses log, which has two meanings. Write ln or log10.")
            if name not in FUNCTIONS:
                raise self._error(f'uses "{word["name"]}" as a function. {FORMULA_HELP}')
            return f" {name}("
        key = f"_{len(self._operands)}"
        if word["number"]:
            self._operands[key] = float(word["number"])
        else:
            is_pi = word["name"] in ("pi", "π")
            self._operands[key] = np.pi if is_pi else word["name"] or word["bracketed"].strip()
        return f" {key} "

    def _compile(self, node: ast.expr) -> _Step:
        match node:
            case ast.Name(id=key) if key in self._operands:
                operand = self._operands[key]
                if isinstance(operand, str):
                    return lambda columns: np.asarray(columns[operand], float)
                return lambda columns: operand
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                function, arguments = _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(sign, value) if type(sign) in _OPERATORS:
                function, arguments = _OPERATORS[type(sign)], [value]
            case ast.Call(ast.Name(id=name), arguments, []) if name in FUNCTIONS:
                function = FUNCTIONS[name]
                if len(arguments) != function.nin:
                    needed = "one value" if function.nin == 1 else "two values"
                    raise self._error(f"must give {name} {needed}. Write decimals with a point.")
            case ast.Tuple():
                raise self._error("has a stray comma. Write decimals with a point: 1.5.")
            case _:
                raise self._error(f"cannot be read. {FORMULA_HELP}")
        steps = [self._compile(argument) for argument in arguments]
        return lambda columns: function(*[step(columns) for step in steps])

    def _error(self, cause: str) -> HolotomoError:
        return HolotomoError(f'The formula "{self.text}" {cause}')


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """`Formula(text)`, parsed only once for all samples."""
    return Formula(text)
