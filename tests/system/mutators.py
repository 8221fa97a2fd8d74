"""A seeded generator of managed programs that mix every kind of frame, root and call."""

import random
from dataclasses import dataclass

from toolchain import AARCH64, EVERY_CONFIG, REGISTER_ROOTS, X86_64, source

BOX_WORDS = 8
FAR = 1 << 20


@dataclass
class Function:
    name: str
    convention: str = "ccc"
    numbers: int = 1  # Integer parameters, after the one object.
    is_tail_call: bool = False  # It may move its caller's stack pointer.
    may_throw: bool = False

    @property
    def fits_a_bridge(self):
        return self.convention == "ccc" and self.numbers == 1


class Body:
    """One function's straight-line code, with values that stay live across its calls."""

    def __init__(self, program, function):
        self.program, self.function, self.rng = program, function, program.rng
        self.entry, self.lines, self.count = [], [], 0
        self.bases = ["%p"]
        self.uses = []  # Each emits the code that reads a live value, and gives the number read.
        self.numbers = [f"%n{i}" for i in range(function.numbers)]
        self.needs_frame_pointer = self.is_realigned = False
        self.keep("%p")

    def emit(self, text):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def keep(self, pointer, offset=0):
        def use():
            field = self.emit(f"getelementptr i64, %gc {pointer}, i64 {offset}")
            return self.emit(f"load volatile i64, %gc {field}")
        self.uses.append(use)

    def unknown(self, number):
        return self.emit(f"add i64 {self.emit('load volatile i64, ptr @zero')}, {number}")

    def allocate(self):
        self.bases.append(self.emit(f"call %gc @box(i64 {self.rng.randrange(1000)})"))
        self.keep(self.bases[-1])

    def allocate_many(self):
        for _ in range(self.rng.choice([4, 12, 40])):
            self.bases.append(self.emit(f"call %gc @box_in_place(i64 {self.count})"))
            self.keep(self.bases[-1])

    def derive(self):
        outside = self.rng.choice([0, 0, BOX_WORDS, FAR, -FAR])
        index = self.unknown(self.rng.randrange(BOX_WORDS) + outside)
        self.keep(self.emit(f"getelementptr i64, %gc {self.rng.choice(self.bases)}, i64 {index}"),
                  -outside)

    def select(self):
        taken = self.rng.randrange(2)
        condition = self.emit(f"icmp eq i64 {self.unknown(taken)}, 1")
        other = self.rng.choice(["null", "@fixed", self.rng.choice(self.bases)])
        chosen = self.emit(
            f"select i1 {condition}, %gc {self.rng.choice(self.bases)}, %gc {other}")
        if taken or other != "null":
            self.bases.append(chosen)
            self.keep(chosen)
        else:
            self.uses.append(lambda: self.emit(f"ptrtoint %gc {chosen} to i64"))

    def vector(self):
        for lane in range(2):
            self.lines.append(f"store volatile %gc {self.rng.choice(self.bases)}, "
                              f"ptr getelementptr (%gc, ptr @lanes, i64 {lane})")
        lanes = self.emit("load volatile <2 x %gc>, ptr @lanes")
        if self.rng.randrange(2):
            lanes = self.emit(f"getelementptr i64, <2 x %gc> {lanes}, <2 x i64> <i64 2, i64 5>")

        def use():
            first, second = (self.emit(f"extractelement <2 x %gc> {lanes}, i32 {lane}")
                             for lane in range(2))
            return self.emit(f"sub i64 {self.emit(f'load volatile i64, %gc {first}')}, "
                             f"{self.emit(f'load volatile i64, %gc {second}')}")
        self.uses.append(use)

    def reserve(self):
        kind = self.rng.choice(["variable", "aligned", "large"])
        if kind == "variable":
            memory = self.emit(f"alloca i8, i64 {self.unknown(self.rng.randrange(1, 600))}")
        elif kind == "aligned" and self.needs_frame_pointer:
            return
        else:
            self.count += 1
            memory = f"%v{self.count}"
            self.is_realigned |= kind == "aligned"
            self.entry.append(f"{memory} = alloca " + (
                "i8, align 128" if kind == "aligned" else f"[{self.rng.randrange(70000)} x i8]"))
        self.lines.append(f"call void @escape(ptr {memory})")

    def arguments(self, callee):
        numbers = [self.rng.choice([*self.numbers, self.rng.randrange(99)])
                   for _ in range(callee.numbers)]
        return ", ".join([f"%gc {self.rng.choice(self.bases)}", *(f"i64 {n}" for n in numbers)])

    def call(self):
        callee = self.program.pick_callee()
        if not callee or (callee.is_tail_call and self.is_realigned):
            self.lines.append("call void @gc_collect()")
            return
        self.needs_frame_pointer |= callee.is_tail_call
        text = f"{callee.convention} i64 @{callee.name}({self.arguments(callee)})"
        if callee.fits_a_bridge and self.rng.randrange(3):
            bridge = "through_catch" if callee.may_throw else self.rng.choice(self.program.bridges)
            # A global's address does not fit in a narrow pointer.
            arguments = self.arguments(callee) if bridge != "through_narrow" else (
                f"%gc {self.emit('call %gc @box(i64 5)')}, i64 6")
            self.numbers.append(self.emit(f"call i64 @{bridge}(ptr @{callee.name}, {arguments})"))
        elif callee.may_throw:
            self.invoke(text)
        else:
            self.numbers.append(self.emit(f"call {text}"))

    def invoke(self, text):
        """The callee always throws, so both edges can meet with no value.

        A statepoint's landing pad cannot see the exception, which is therefore leaked.
        """
        label = f"b{self.count}"
        self.emit(f"invoke {text} to label %{label}.next unwind label %{label}.pad")
        self.lines.append(f"{label}.pad:")
        self.emit("landingpad token catch ptr null")
        self.lines += ["call void @gc_collect()", f"br label %{label}.next", f"{label}.next:"]

    def consume(self):
        self.numbers.append(self.uses.pop(self.rng.randrange(len(self.uses)))())

    def text(self):
        actions = [self.allocate] * 3 + [self.derive] * 3 + [self.call] * 4 + [
            self.select, self.reserve, self.allocate_many] + [self.vector] * self.program.vectors
        for _ in range(self.rng.randrange(3, 12)):
            self.rng.choice(actions)()
            if self.uses and self.rng.randrange(5) == 0:
                self.consume()
        self.call()
        while self.uses:
            self.consume()
        total = 1
        for number in self.numbers:
            total = self.emit(f"add i64 {self.emit(f'mul i64 {total}, 31')}, {number}")
        if self.function.may_throw:
            self.lines.append(f"call void @collect_and_throw(i64 {total})")

        attributes = self.program.attributes(self.function, self.needs_frame_pointer)
        return "\n  ".join([
            f'{signature(self.function)} {attributes} gc "statepoint-example" '
            "personality ptr @__gxx_personality_v0 {",
            *self.entry, *self.lines, f"ret i64 {total}"]) + "\n}\n"


def signature(function):
    numbers = "".join(f", i64 %n{i}" for i in range(function.numbers))
    return f"define {function.convention} i64 @{function.name}(%gc %p{numbers})"


class Program:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.config = config = rng.choice(EVERY_CONFIG)
        self.flags = REGISTER_ROOTS if config.level and rng.randrange(2) else ()
        self.vectors = rng.randrange(2)
        self.bridges = ["through_c", "through_saving_c", "through_realigned_c", "through_qsort",
                        "through_raise", "through_alternate_stack", "through_fault",
                        "through_setjmp", "through_object"]
        self.library = source("in_object.ll")
        if config.target == X86_64 or config.llvm >= 22:
            self.bridges.append("through_narrow")
            self.library += source("in_narrow.ll")

        self.functions, self.calls_left = [], 0
        self.text = ('declare %gc @box_in_place(i64) "gc-leaf-function"\n'
                     "declare i64 @through_object(ptr, %gc, i64)\n"
                     "declare i64 @through_narrow(ptr, %gc, i64)\n"
                     "@zero = global i64 0\n@lanes = global <2 x %gc> zeroinitializer\n"
                     f"@fixed = addrspace(1) global [{BOX_WORDS} x i64] zeroinitializer\n")
        for number in range(rng.randrange(4, 9)):
            self.add(self.choose_function(f"f{number}"))
        self.add(Function("top"))
        self.text += ('define i64 @run() #0 gc "statepoint-example" {\n'
                      "  %p = call %gc @box(i64 1)\n  %r = call i64 @top(%gc %p, i64 2)\n"
                      "  ret i64 %r\n}\n")

    def choose_function(self, name):
        function = Function(name, self.rng.choice(["ccc"] * 4 + ["fastcc", "tailcc"] * 2),
                            self.rng.choice([1, 1, 1, 4, 11]), may_throw=self.rng.randrange(6) == 0)
        # LLVM miscompiles these; docs/frames.md lists them.
        if function.convention == "tailcc":
            if function.numbers > 4:
                function.may_throw = False
            if self.config.target == AARCH64 and (self.config.level == 0 or self.flags):
                function.numbers = min(function.numbers, 4)
        return function

    def attributes(self, function, frame_pointer):
        # LLVM authenticates a tailcc function's return address after popping its arguments.
        signs = (self.config.target == AARCH64 and function.convention != "tailcc"
                 and self.rng.randrange(2))
        return " ".join(["#0", *['"sign-return-address"="all"'] * signs,
                         *['"frame-pointer"="all"'] * (frame_pointer or self.rng.random() < 0.2)])

    def pick_callee(self):
        self.calls_left -= 1
        return self.rng.choice(self.functions[-3:]) if self.functions and self.calls_left >= 0 \
            else None

    def add(self, function):
        self.calls_left = 2
        self.text += Body(self, function).text()
        self.functions.append(function)
        miscompiled = self.config.target == X86_64 and self.config.llvm == 22
        if function.convention == "tailcc" and not miscompiled and self.rng.randrange(2):
            self.add_tail_call(function)

    def add_tail_call(self, callee):
        caller = Function(f"to_{callee.name}", "tailcc", 1, True, callee.may_throw)
        self.text += (f"{signature(caller)} #0 {{\n  %r = musttail call tailcc i64 @{callee.name}"
                      f"(%gc %p{', i64 %n0' * callee.numbers})\n  ret i64 %r\n}}\n")
        self.functions.append(caller)
