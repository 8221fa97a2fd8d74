"""generate_varied.py plain|deopt: prints LLVM IR whose map is as varied as a real program's.

Its 2,000 functions of ten calls each have thousands of layouts. Pointers stay live over runs of
calls, about one call in seven has a derived pointer, and one function in ten gives its calls IDs.
With `deopt`, each call also has ten deopt values. It follows a plan as generate_frames.py's does.
"""

import random
import sys

from generate_frames import GC, SITES, function_list

FUNCTIONS = 2000
NOTHING = "define internal void @nothing(ptr %plan) { ret void }"


class Function:
    def __init__(self, rng: random.Random, number: int, has_deopt: bool) -> None:
        self.rng, self.number, self.has_deopt = rng, number, has_deopt
        self.lines: list[str] = []
        self.pointers: list[str] = []
        self.integers = ["%site"]

    def load(self, of: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = load volatile {of}, ptr %plan")
        return name

    def use(self, of: str, name: str) -> None:
        self.lines.append(f"store volatile {of} {name}, ptr %locals")

    def deopt_bundle(self) -> str:
        values = [f"i64 {self.rng.randrange(1000)}", *(f"i64 {name}" for name in self.integers),
                  *(f"{GC} {name}" for name in self.pointers)]
        return f'[ "deopt"({", ".join(self.rng.choices(values, k=10))}) ]' * self.has_deopt

    def call(self, site: int, pressure: float) -> None:
        rng = self.rng
        for name in [name for name in self.pointers if rng.random() < 0.3]:
            self.pointers.remove(name)
            self.use(GC, name)
        self.pointers += [self.load(GC) for _ in range(round(rng.expovariate(1 / pressure)))]
        derived = [f"%d{site}.{i}" for i in range(rng.choice([1, 1, 2]))
                   ] if self.pointers and rng.random() < 0.17 else []
        self.lines += [f"{name} = getelementptr i8, {GC} {rng.choice(self.pointers)}, i64 %site"
                       for name in derived]
        identity = f'"statepoint-id"="{self.number * SITES + site}"' * (self.number % 10 == 0)
        self.lines += [f"%is{site} = icmp eq i64 %site, {site}",
                       f"%callee{site} = select i1 %is{site}, ptr %next, ptr @nothing",
                       f"call void %callee{site}(ptr %rest) {identity} {self.deopt_bundle()}"]
        for name in derived:
            self.use(GC, name)

    def text(self) -> str:
        rng = self.rng
        self.lines += [f"%locals = alloca i64, i64 {1 + int(rng.lognormvariate(0.7, 1.5))}",
                       "%site = load i64, ptr %plan",
                       "%next_at = getelementptr i64, ptr %plan, i64 1",
                       "%next = load ptr, ptr %next_at",
                       "%rest = getelementptr i64, ptr %plan, i64 2"]
        self.integers += [self.load("i64") for _ in range(rng.randrange(5))]
        pressure = rng.lognormvariate(0, 0.7)
        for site in range(SITES):
            self.call(site, pressure)
        for of, names in (GC, self.pointers), ("i64", self.integers):
            for name in names:
                self.use(of, name)
        return "\n  ".join([
            f'define internal void @f{self.number}(ptr %plan) uwtable gc "statepoint-example" {{',
            *self.lines, "ret void\n}"])


def main(kind: str) -> None:
    rng = random.Random(1)
    print("\n".join([*function_list(FUNCTIONS), NOTHING,
                     *(Function(rng, number, kind == "deopt").text()
                       for number in range(FUNCTIONS))]))


if __name__ == "__main__":
    main(sys.argv[1])
