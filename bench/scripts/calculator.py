import operator
import re

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def atom(tokens: list[str]) -> float:
    token = tokens.pop(0)
    if token == "-":
        return -atom(tokens)
    if token != "(":
        return float(token)
    value = chain(tokens, "+-")
    tokens.pop(0)
    return value


def chain(tokens: list[str], signs: str) -> float:
    def operand() -> float:
        return chain(tokens, "*/") if signs == "+-" else atom(tokens)

    value = operand()
    while tokens and tokens[0] in signs:
        value = OPERATORS[tokens.pop(0)](value, operand())
    return value


for source in ["1 + 2 * 3", "(4.5 - 1) / 7", "-(2 + 3) * (10 - 4) / 3", "2 * (3 + (4 - 1)) * 0.25"]:
    result = chain(re.findall(r"\d+\.?\d*|[-+*/()]", source), "+-")
    print(f"{source:>28} = {result:g}")
