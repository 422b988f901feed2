"""What Python jobs commonly do, so that an emulator has translated it before one arrives.

It is the interpreter's own code that gets translated, so this goes for breadth: each kind of
statement, the methods of each built-in type, and the standard library's common modules. Every part
runs several times, because the interpreter specializes code that is warm. It leaves nothing behind.
"""

import base64
import bisect
import collections
import contextlib
import copy
import csv
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import hashlib
import heapq
import io
import itertools
import json
import math
import operator
import os
import pathlib
import random
import re
import statistics
import string
import struct
import subprocess
import sys
import textwrap
import time
import traceback
import typing
import uuid
from collections.abc import Callable, Iterator
from typing import Any

PROSE = "It was the best of times,\tit was the worst of times; 1859 \u2013 caf\u00e9.\nThe End\n"


class Suit(enum.Enum):
    CLUBS = 1
    HEARTS = enum.auto()


class Pair(typing.NamedTuple):
    left: int
    right: str = "r"


@dataclasses.dataclass(order=True)
class Entry:
    rank: float
    tags: list[str] = dataclasses.field(default_factory=list, compare=False)


class Shape:
    __slots__ = ("size",)

    def __init__(self, size: int) -> None:
        self.size = size

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.size!r})"

    def __add__(self, other: "Shape") -> "Shape":
        return Shape(self.size + other.size)

    def __lt__(self, other: "Shape") -> bool:
        return self.size < other.size


class Square(Shape):
    made = 0

    def __init__(self, size: int, *, name: str = "") -> None:
        super().__init__(size)
        self.name = name
        Square.made += 1

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> int:
        return range(self.size)[index]

    @property
    def area(self) -> int:
        return self.size**2

    @classmethod
    def unit(cls) -> "Square":
        return cls(1, name="unit")

    @staticmethod
    def sides() -> int:
        return 4


def logged(function: Callable[..., Any]) -> Callable[..., Any]:
    calls = 0

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        nonlocal calls
        calls += 1
        return function(*args, **kwargs)

    return wrapper


@logged
@functools.lru_cache(maxsize=16)
def choose(n: int, k: int = 2) -> int:
    return 1 if k in (0, n) else int(choose(n - 1, k - 1) + choose(n - 1, k=k))


def countdown(start: int) -> Iterator[int]:
    while start > 0:
        yield (start := start - 1)
    yield from reversed(range(3))


def statements(n: int) -> Any:
    first, *middle, last = countdown(n + 4)
    for index, (low, high) in enumerate(zip(middle, middle[1:], strict=False), 1):
        if low == high or (not index % 3 and low is not None):
            continue
        first, last = last + low, -first
        if 0 < index <= 2 > high:
            break
    fault: Any
    for fault in (lambda: 1 // (n - n), lambda: int("x"), lambda: {1: 2}[0], lambda: [1][n + 1]):
        try:
            fault()
        except (ArithmeticError, LookupError, ValueError) as error:
            with contextlib.suppress(RuntimeError):
                raise RuntimeError(f"{error}: {error.args!r}") from error
        finally:
            assert isinstance(n, int | float) and callable(fault)
    shapes = sorted([Square(n), Square.unit(), Shape(2) + Shape(n)])
    square = Square(3)
    entry = Entry(n / 2, ["a"])
    return (
        [shapes, square.area, list(iter(square)), len(square), square.sides(), vars(square)],
        [entry, entry < Entry(1), dataclasses.asdict(entry), Pair(n)._asdict(), Suit(1).name],
        [hasattr(square, "x"), getattr(entry, "y", None), choose(n + 5), copy.deepcopy(entry)],
    )


def numbers(n: int) -> Any:
    x, big = n + 0.37, 3 ** (60 + n)
    whole = [n + 300, n - 7, n * 999, 1000 // (n + 1), -n % 7, n << 9, 777 >> 2, n & 5 | 8 ^ ~n]
    real = [x + 1.5, x - n, x * x, x / 3, x // 2, x % 1, x**0.5, -x, abs(x), round(x, 2), round(x)]
    huge = [big * big // (big - 1), big % 1009, divmod(big, n + 7), pow(n, 77, 101), big > -big]
    unary = (math.sqrt, math.sin, math.cos, math.atan, math.exp, math.log, math.floor, math.ceil)
    sample = [random.random() * random.randint(1, 9) + random.gauss(0, 1) for _ in range(12)]
    random.shuffle(sample)
    money = decimal.Decimal("19.99") * n / 3 + decimal.Decimal(1) - decimal.Decimal("0.5")
    return (
        [whole, real, huge, [function(x) for function in unary], complex(x, 1) * 2j + 1],
        [math.gcd(n, 12), math.isqrt(big), math.factorial(22), math.hypot(x, 2), math.log2(x)],
        [int(x), int("42"), float("1e-3"), bin(n), hex(n), n.bit_length(), x < 2.0, x == n],
        [sum(sample), min(sample), max(whole), random.choice(whole), random.sample(whole, 2)],
        [statistics.mean(sample), statistics.median(whole), statistics.stdev(sample)],
        [money.quantize(decimal.Decimal("0.01")), money > 1, f"{money:,.2f}"],
        fractions.Fraction(n, 6) + fractions.Fraction("3/4") * 2,
    )


def text(n: int) -> Any:
    found: list[Any] = []
    for line in (PROSE, PROSE[:40]):
        words = line.lower().split()
        found += [line.upper().title(), line.strip().rstrip(".").lstrip(), line.splitlines()]
        found += [line.replace("was", "is"), line.split(", "), line.partition(";"), line[::-1]]
        found += [line.find("of"), line.count("t"), "best" in line, line.startswith(("A", "I"))]
        found += [line.endswith("\n"), "-".join(words), words[0].capitalize() * 2 + line[3]]
        found += [[(c.isalpha(), c.isdigit(), c.isspace(), chr(ord(c) + 1)) for c in line[:5]]]
        found += [
            line.translate(str.maketrans("", "", string.punctuation)),
            textwrap.fill(line, 20),
        ]
        found += [line.encode().decode(), words[1].center(9).ljust(11).rjust(12).zfill(14)]
        found += [re.findall(r"\b[a-z]{2,}\b|\d+", line), re.sub(r"(\s)+", r"\1", line)]
        found += [re.split(r"[,;.]\s*", line), [m.span() for m in re.finditer("t.*?s", line, re.I)]]
        if match := re.search(r"^(?P<head>\w+) (?:was|is) ([^,]+)(?=,)\S?", line):
            found += [match.groups(), match.groupdict(), match.group(1), match["head"]]
    found += [f"{n:03d} {n:>6,} {n / 7:8.3f} {n / 9:.1%} {1e9 / 7:e} {n:x} {'a':<4}{'b':^5}{n=}"]
    template = "%s %5d %.2f %r"
    return found, template % ("a", n, 0.1, None), "{0} {k}".format(n, k=True)  # noqa: UP030, UP032


def containers(n: int) -> Any:
    items = [(i * 7 + n) % 90 for i in range(80)]
    items.append(items.pop(0) + items.pop())
    items.extend(items[2:9:2])
    items.insert(1, items.index(items[5]) + items.count(3))
    items.remove(items[-1])
    items[3:5] = [0] * 3
    items[0] += 1
    del items[1]
    names = {f"k{i}": i / 2 for i in items[:12]}
    names.update(dict.fromkeys("ab", 0.0), c=names.get("z", 1) + names.setdefault("y", 2))
    grid = {(i % 3, i // 3): [i] for i in range(9)}
    odd, low = {i for i in items if i % 2}, set(range(20))
    odd.add(n)
    odd.discard(3)
    groups = collections.defaultdict(list)
    for key, value in names.items():
        groups[len(key)].append(value)
    queue, heap = collections.deque(items[:4], maxlen=9), items[:9]
    queue.append(queue.popleft())
    queue.appendleft(queue.pop())
    heapq.heapify(heap)
    heapq.heappush(heap, heapq.heappop(heap))
    ordered = collections.OrderedDict(names)
    ordered.move_to_end("a")
    return (
        [sorted(items, reverse=True), sorted(names), sorted(grid), sorted(names.values())],
        [sorted(names.items(), key=lambda pair: (-pair[1], pair[0])), max(names, key=len)],
        [odd & low, odd | low, odd - low, low <= odd, frozenset(low), n in odd, (1, 2) in grid],
        [items == items.copy(), tuple(items) + (1,), n in items, {**names}.pop("a"), groups],
        [any(i > 50 for i in items), all(items), list(map(str, filter(None, items[:5])))],
        [collections.Counter(PROSE).most_common(3), queue, ordered.popitem(last=False)],
        [heapq.nlargest(2, heap), bisect.bisect(heap, 4), functools.reduce(operator.mul, heap)],
        [list(itertools.product("ab", repeat=2)), list(itertools.permutations(range(3)))],
        [list(itertools.combinations(heap[:4], 2)), list(itertools.accumulate(heap))],
        [[list(run) for _, run in itertools.groupby(grid, operator.itemgetter(1))]],
        list(itertools.islice(itertools.chain(heap[:2], itertools.cycle("ab")), 5)),
    )


def formats(n: int) -> Any:
    record = {"id": n, "name": PROSE, "ok": [True, None, -1.5], "more": {"of": []}}
    sheet = io.StringIO()
    csv.writer(sheet).writerows([["a", "b"], [n, 'say "x", y']])
    data = PROSE.encode() + bytes(bytearray(range(9))) + struct.pack("<Ih", n, 2)
    then = datetime.datetime.fromisoformat("2001-02-03T04:05:06") + datetime.timedelta(days=n)
    return (
        [json.loads(json.dumps(record)), json.dumps(record, indent=2, sort_keys=True)],
        [list(csv.DictReader(io.StringIO(sheet.getvalue()))), base64.b64encode(data), data.hex()],
        [hashlib.sha256(data).hexdigest(), hashlib.md5(data).digest(), str(uuid.uuid4())],
        [then.strftime("%Y-%m-%d %a %b %H:%M"), then.date().weekday(), then.isoformat()],
        [(datetime.datetime.now() - then).days, str(then.date()), then < then.replace(year=2002)],
        [time.time(), time.perf_counter(), os.getcwd(), os.environ.get("HOME"), sys.argv],
    )


def files(n: int) -> Any:
    folder = pathlib.Path(f"/tmp/rehearsal-{os.getpid()}-{n}")
    folder.mkdir()
    path = folder / "notes.txt"
    with open(path, "w") as file:
        print(PROSE, n, sep=",", file=file)
    with open(path) as file:
        found = [list(file), path.read_bytes(), path.stat().st_size, os.path.exists(path)]
    found += [list(folder.glob("*.txt")), os.listdir(folder)]
    path.unlink()
    folder.rmdir()
    return found


def once() -> None:
    for source in ("match [1]:\n case [int(x)] | {'k': x} if x: pass\n case _: pass", "global g"):
        exec(source, {})
    try:
        json.loads("{")
    except ValueError:
        traceback.print_exc()
    subprocess.run(["true"], capture_output=True, check=False)
    print(1 + 1, sys.stdin.read())


if __name__ == "__main__":
    for part in (statements, numbers, text, containers, formats, files):
        for repeat in range(1, 12 if part not in (formats, files) else 4):
            outcome = part(repeat)
        print(outcome)
    once()
