"""A seeded generator of managed programs that mix every kind of frame, root and call."""

import random
from dataclasses import dataclass

from ports import bridges_of, has_narrow_pointers
from toolchain import AARCH64, EVERY_CONFIG, MINGW, REGISTER_ROOTS, RISCV64, X86_64, source

BOX_WORDS = 8
FAR = 1 << 20

# Calling conventions by LLVM's numbers, so that every release parses them.
C, FAST, COLD, GHC, HIPE, ANY_REG, MOST, ALL, SWIFT, FAST_TLS, TAIL, GUARD, SWIFT_TAIL, NONE = (
    0, 8, 9, 10, 11, *range(13, 22))
OPENCL, SYSTEM_V, WIN64, HHVM, REGCALL, VECTOR, SVE, UNKNOWN = 77, 78, 79, 81, 92, 97, 98, 200
ASSIGNED = [C, *range(8, 22), *range(64, 73), *range(75, 128)]
# For kernels and shaders. Some releases reject a call of one.
NOT_CALLABLE = {76, 87, 88, 89, 90, 91, 93, 95, 96, 104, 105, 124}


@dataclass(frozen=True)
class Conventions:
    """One CPU's. A function of any other convention is not defined, only called, as C's."""

    full: tuple  # With parameters and a result.
    bare: tuple  # With neither.
    uncallable: set  # By llc, or because no callee that it compiles would save enough.
    saves_more: set  # Than C's, of the general registers.
    destroys_frame_pointer: set
    destroys_base_pointer: set
    risks: tuple  # The refusals that a program can court.


CONVENTIONS = {
    X86_64: Conventions(
        full=(COLD, GHC, MOST, ALL, SWIFT, SWIFT_TAIL, NONE, OPENCL, SYSTEM_V, WIN64, REGCALL),
        bare=(ANY_REG, FAST_TLS, 64, 65, 70),
        uncallable={83},
        saves_more={COLD, ANY_REG, MOST, ALL, FAST_TLS, WIN64},
        destroys_frame_pointer={GHC, HIPE, GUARD, OPENCL, HHVM, UNKNOWN},
        destroys_base_pointer={GHC, HIPE, GUARD, NONE, HHVM, UNKNOWN},
        risks=("frame pointer", "base pointer", "root in", "swiftasync offsets")),
    AARCH64: Conventions(
        full=(MOST, ALL, SWIFT, FAST_TLS, SWIFT_TAIL, NONE, WIN64, VECTOR),
        bare=(GHC,),
        uncallable={ANY_REG, GUARD, SVE, 102, 103, 111},
        saves_more={MOST, ALL},
        destroys_frame_pointer={GHC, UNKNOWN},
        destroys_base_pointer={GHC, NONE, UNKNOWN},
        risks=("frame pointer", "base pointer", "root in", "outliner", "return address",
               "misplaced saves")),
    RISCV64: Conventions(
        full=(), bare=(), uncallable=set(), saves_more=set(), destroys_frame_pointer=set(),
        destroys_base_pointer=set(), risks=(None,)),
    MINGW: Conventions(
        full=(COLD, MOST, ALL, SWIFT, SWIFT_TAIL, NONE, SYSTEM_V, WIN64, REGCALL),
        bare=(64, 65, 70),
        uncallable={83, HHVM, GUARD},
        saves_more={COLD, ANY_REG, MOST, ALL, FAST_TLS, REGCALL},
        destroys_frame_pointer={GHC, HIPE, GUARD, HHVM, UNKNOWN},
        destroys_base_pointer={GHC, HIPE, GUARD, NONE, HHVM, UNKNOWN},
        risks=("frame pointer", "base pointer", "root in")),
}


def conventions_of(target):
    return CONVENTIONS[MINGW if target.is_windows else X86_64 if target.cpu == "x86_64" else target]


@dataclass
class Function:
    name: str
    convention: int = C
    numbers: int = 1  # Integer parameters, after the one object.
    is_tail_call: bool = False  # It may move its caller's stack pointer.
    may_throw: bool = False
    may_jump: bool = False  # It leaves by longjmp.
    is_bare: bool = False  # It takes nothing, and leaves its result in @result.
    is_async: bool = False  # It takes a swiftasync context.

    @property
    def fits_a_bridge(self):
        return self.convention == C and self.numbers == 1 and not self.is_async


class Body:
    """One function's straight-line code, with values that stay live across its calls."""

    def __init__(self, program, function):
        self.program, self.function, self.rng = program, function, program.rng
        self.entry, self.lines, self.count = [], [], 0
        self.bases = ["%p"]
        self.uses = []  # Each emits the code that reads a live value, and gives the number read.
        self.numbers = [f"%n{i}" for i in range(function.numbers)]
        self.needs_frame_pointer = self.is_realigned = self.is_variable = False
        self.has_frame_pointer = program.config.frame_pointer or self.rng.random() < 0.2
        self.called = set()  # Conventions.
        if function.is_bare:
            self.lines.append("%p = call %gc @box(i64 7)")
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

    def allocate_alike(self):
        """The outliner wants the same calls in several places, of a callee with no frame."""
        for number in range(3):
            self.emit(f"call %gc @new(i64 {number})")

    def crowd(self):
        """Fills the callee-saved registers, also those that this convention does not save."""
        self.numbers += [self.emit("load volatile i64, ptr @zero") for _ in range(12)]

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

    def hold_in_struct(self):
        """The struct is a call's result, or is chosen from two, and may hold a derived pointer."""
        bases = [self.rng.choice(self.bases) for _ in range(3)]
        value = self.emit(f"call %nest @nest(%gc {bases[0]}, %gc {bases[1]}, %gc {bases[2]})")
        if self.rng.randrange(2):
            inside = self.emit(f"getelementptr i64, %gc {bases[0]}, i64 {self.unknown(2)}")
            other = self.emit(f"insertvalue %nest {value}, %gc {inside}, 1, 1, 0")
            condition = self.emit(f"icmp eq i64 {self.unknown(self.rng.randrange(2))}, 1")
            value = self.emit(f"select i1 {condition}, %nest {value}, %nest {other}")
        for path in self.rng.sample(["0", "1, 0, 0", "1, 1, 0"], self.rng.randrange(1, 4)):
            self.uses.append(lambda path=path: self.emit(
                f"load volatile i64, %gc {self.emit(f'extractvalue %nest {value}, {path}')}"))

    def hold_in_alloca(self):
        """A callee fills one slot, or an unknown index keeps the alloca in memory."""
        self.count += 1
        memory, count = f"%v{self.count}", self.rng.choice([1, 2, 9])
        self.entry.append(f"{memory} = alloca [{count} x %nest]")
        path = self.rng.choice(["i32 0", "i32 1, i64 1, i32 0"])
        slot = self.emit(f"getelementptr %nest, ptr {memory}, "
                         f"i64 {self.unknown(self.rng.randrange(count))}, {path}")
        self.lines.append(self.rng.choice([
            f"store %gc {self.rng.choice(self.bases)}, ptr {slot}",
            f"call void @fill(ptr {slot}, i64 {self.count})"]))
        self.uses.append(lambda: self.emit(
            f"load volatile i64, %gc {self.emit(f'load %gc, ptr {slot}')}"))

    def reserve(self):
        kinds = self.rng.choice([["variable"], ["aligned"], ["large"], ["variable", "aligned"]])
        for kind in kinds:
            if kind == "large" or not self.forbids(kind):
                self.reserve_one(kind)

    def forbids(self, kind):
        conventions, risk = self.program.conventions, self.program.risk
        # llc gives no base pointer to a function whose own convention does not save it.
        if (self.is_realigned or self.is_variable) and (
                self.function.convention in conventions.destroys_base_pointer):
            return True
        if self.program.config.by_pass:
            return False
        return (risk != "frame pointer" and self.called & conventions.destroys_frame_pointer) or (
            risk != "base pointer" and kind == "variable"
            and self.called & conventions.destroys_base_pointer)

    def reserve_one(self, kind):
        if kind == "variable":
            self.is_variable = True
            memory = self.emit(f"alloca i8, i64 {self.unknown(self.rng.randrange(1, 600))}")
        elif kind == "aligned" and self.needs_frame_pointer and not self.program.config.by_pass:
            return
        else:
            self.count += 1
            memory = f"%v{self.count}"
            self.is_realigned |= kind == "aligned"
            self.entry.append(f"{memory} = alloca " + (
                "i8, align 128" if kind == "aligned" else f"[{self.rng.randrange(70000)} x i8]"))
        self.has_frame_pointer |= kind != "large"
        self.lines.append(f"call void @escape(ptr {memory})")

    def arguments(self, callee):
        numbers = [self.rng.choice([*self.numbers, self.rng.randrange(99)])
                   for _ in range(callee.numbers)]
        return ", ".join([f"%gc {self.rng.choice(self.bases)}", *(f"i64 {n}" for n in numbers),
                          *["ptr swiftasync null"] * callee.is_async])

    def hazards(self, called):
        """The refusals that calls of these conventions can earn this frame."""
        conventions = self.program.conventions
        return {cause for cause, applies in {
            "frame pointer destroyed":
                self.has_frame_pointer and called & conventions.destroys_frame_pointer,
            "frame pointer pushed": self.has_frame_pointer and self.program.config.llvm == 22
                and called & conventions.destroys_frame_pointer,
            "base pointer destroyed":
                self.is_variable and called & conventions.destroys_base_pointer,
            "root in a scratch register": self.program.has_register_roots
                and called & conventions.saves_more,
            "root in a destroyed register": self.program.has_register_roots
                and called & {UNKNOWN, *[NONE] * (self.program.config.llvm == 16)},
        }.items() if applies}

    def may_call(self, callee):
        if self.program.config.by_pass:
            return True
        if callee.is_tail_call and (self.is_realigned or self.forbids("frame pointer")):
            return False
        return all(map(self.program.courts, self.hazards({callee.convention})))

    def collect(self):
        """A C function serves as the callee for any convention that saves no more than C's."""
        callee = Function("gc_collect", self.rng.choice(self.program.only_called))
        convention = callee.convention if self.may_call(callee) else C
        self.called.add(convention)
        self.lines.append(f"call cc{convention} void @gc_collect()")

    def call(self):
        callee = self.program.pick_callee()
        if not callee or not self.may_call(callee):
            self.collect()
            return
        self.called.add(callee.convention)
        self.needs_frame_pointer |= callee.is_tail_call
        self.has_frame_pointer |= self.needs_frame_pointer
        if callee.is_bare:
            self.lines.append(f"call cc{callee.convention} void @{callee.name}()")
            self.numbers.append(self.emit("load volatile i64, ptr @result"))
            return
        text = f"cc{callee.convention} i64 @{callee.name}({self.arguments(callee)})"
        if callee.may_jump or callee.fits_a_bridge and self.rng.randrange(3):
            bridge = "through_catch" if callee.may_throw else (
                "through_setjmp" if callee.may_jump else self.rng.choice(self.program.bridges))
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

        Without the pass a landing pad cannot see the exception, which is therefore leaked.
        """
        label = f"b{self.count}"
        self.emit(f"invoke {text} to label %{label}.next unwind label %{label}.pad")
        self.lines.append(f"{label}.pad:")
        kind = "{ ptr, i32 }" if self.program.config.by_pass else "token"
        self.emit(f"landingpad {kind} catch ptr null")
        self.lines += ["call void @gc_collect()", f"br label %{label}.next", f"{label}.next:"]

    def leave(self, total):
        """By an exception or a longjmp, which may come from a callee and so pass several frames."""
        throws = self.function.may_throw
        alike = [other.name for other in self.program.functions[-3:] if other.fits_a_bridge
                 and (other.may_throw if throws else other.may_jump)]
        if alike and self.rng.randrange(2):
            self.emit(f"call i64 @{self.rng.choice(alike)}(%gc %p, i64 {total})")
        self.lines.append(
            f"call void @{'collect_and_throw' if throws else 'leave_by_longjmp'}(i64 {total})")

    def consume(self):
        self.numbers.append(self.uses.pop(self.rng.randrange(len(self.uses)))())

    def text(self):
        actions = [self.allocate] * 3 + [self.derive] * 3 + [self.call] * 4 + [
            self.select, self.reserve, self.reserve, self.allocate_many, self.crowd
        ] + [self.vector] * self.program.vectors + [self.allocate_alike] * 4 * self.program.is_small
        actions += [self.hold_in_struct, self.hold_in_alloca] * 2 * self.program.config.by_pass
        if self.program.risk == "base pointer":
            self.reserve()
        if self.function.convention in (GHC, ALL, NONE):
            self.crowd()
        for _ in range(self.rng.randrange(3, 12)):
            self.rng.choice(actions)()
            if self.uses and self.rng.randrange(5) == 0:
                self.consume()
        self.call()
        if self.misplaces_async_roots() and not (self.program.courts("swiftasync offsets")
                                                 or self.program.config.by_pass):
            self.reserve_one("variable" if self.needs_frame_pointer else "aligned")
        while self.uses:
            self.consume()
        total = 1
        for number in self.numbers:
            total = self.emit(f"add i64 {self.emit(f'mul i64 {total}, 31')}, {number}")
        if self.function.may_throw or self.function.may_jump:
            self.leave(total)

        ending = [f"ret i64 {total}"] if not self.function.is_bare else [
            f"store volatile i64 {total}, ptr @result", "ret void"]
        attributes = self.program.attributes(self.function, self.has_frame_pointer and not (
            self.program.config.by_pass and self.needs_frame_pointer))
        return "\n  ".join([
            f'{signature(self.function)} {attributes} gc "statepoint-example" '
            "personality ptr @__gxx_personality_v0 {",
            *self.entry, *self.lines, *ending]) + "\n}\n"

    def misplaces_async_roots(self):
        return (self.function.is_async and self.program.is_system_v
                and self.has_frame_pointer and not self.is_variable and not self.is_realigned)

    def excuses(self):
        """The refusals that this function's features can explain."""
        program = self.program
        return self.hazards(self.called) | {cause for cause, applies in {
            "swiftasync offsets": self.misplaces_async_roots(),
            "root in a tagged frame pointer":
                program.has_async and program.has_register_roots and not self.has_frame_pointer,
            "return address not saved":
                self.function.convention == GHC and program.config.target == AARCH64,
            "misplaced saves": self.function.convention == ALL and program.config.target == AARCH64,
        }.items() if applies}


def signature(function):
    if function.is_bare:
        return f"define cc{function.convention} void @{function.name}()"
    rest = "".join(f", i64 %n{i}" for i in range(function.numbers))
    rest += ", ptr swiftasync %context" * function.is_async
    return f"define cc{function.convention} i64 @{function.name}(%gc %p{rest})"


class Program:
    """`excuses` gives, by function, the refusals that it may earn without the pass.

    With the pass it may earn none, so it steers clear of nothing that the pass can cure.
    """

    def __init__(self, seed, by_pass=False, configs=EVERY_CONFIG):
        self.rng = rng = random.Random(seed)
        self.config = config = rng.choice(configs).but(by_pass=by_pass)
        self.conventions = conventions_of(config.target)
        self.is_system_v = self.conventions is CONVENTIONS[X86_64]
        # LLVM has no convention for tail calls on RISC-V, and makes none that pops on Windows.
        self.has_tail_calls = config.target != RISCV64 and not config.target.is_windows
        # Most programs keep clear of what registration refuses, so that they test scanning. The
        # others court one kind of refusal, so that no other hides it.
        self.risk = rng.choice(self.conventions.risks) if rng.randrange(4) == 0 else None
        if by_pass and self.risk == "return address":  # It is a compile error.
            self.risk = None
        if self.risk in ("outliner", "root in", "misplaced saves"):
            self.config = config = config.but(level=2)
        if self.risk == "frame pointer":  # A callee that has one saves it all the same.
            self.config = config = config.but(frame_pointer=False)
        self.has_register_roots = bool(config.level and rng.randrange(2)) or self.risk == "root in"
        self.vectors = rng.randrange(2)
        self.is_small = rng.randrange(3) == 0 or self.courts("outliner")
        allows_async = config.target != RISCV64 and not (config.target.is_windows
                                                         and config.llvm == 16)
        self.has_async = rng.randrange(4) == 0 and allows_async or self.courts("swiftasync offsets")
        self.guarantees_tail_calls = rng.randrange(4) == 0 and not by_pass  # clang cannot.
        self.excuses = {}
        self.flags = (*REGISTER_ROOTS * self.has_register_roots, *self.choose_outliner(),
                      *["-tailcallopt"] * self.guarantees_tail_calls)
        self.choose_conventions()

        self.bridges = [*bridges_of(config.target), "through_setjmp", "through_object",
                        *["through_async"] * 4 * self.has_async]
        self.library = source("in_object.ll") + source("conventions/async_bridge.ll") * allows_async
        if has_narrow_pointers(config):
            self.bridges.append("through_narrow")
            self.library += source("in_narrow.ll")
        if self.has_async and self.has_register_roots:
            self.excuses.update(dict.fromkeys(["through_object", "through_narrow"],
                                              {"root in a tagged frame pointer"}))

        self.functions, self.calls_left = [], 0
        self.text = ('declare %gc @box_in_place(i64) "gc-leaf-function"\n'
                     "declare i64 @through_object(ptr, %gc, i64)\n"
                     "declare i64 @through_narrow(ptr, %gc, i64)\n"
                     "declare i64 @through_async(ptr, %gc, i64)\n"
                     "@zero = global i64 0\n@result = global i64 0\n"
                     "@lanes = global <2 x %gc> zeroinitializer\n"
                     f"@fixed = addrspace(1) global [{BOX_WORDS} x i64] zeroinitializer\n"
                     "define hidden %gc @new(i64 %n) noinline uwtable minsize {\n"
                     "  %r = tail call %gc @box(i64 %n)\n  ret %gc %r\n}\n")
        self.text += source("pass/helpers.ll") * by_pass
        for number in range(rng.randrange(4, 9)):
            self.add(self.choose_function(f"f{number}"))
        self.add(Function("top"))
        self.text += ('define i64 @run() #0 gc "statepoint-example" {\n'
                      "  %p = call %gc @box(i64 1)\n  %r = call i64 @top(%gc %p, i64 2)\n"
                      "  ret i64 %r\n}\n")

    def courts(self, cause):
        return bool(self.risk) and cause.startswith(self.risk)

    def choose_outliner(self):
        """On AArch64 it is on for minsize functions, unless it is turned off."""
        always = ["-enable-machine-outliner"] * (self.rng.randrange(4) == 0)
        if self.config.target.is_windows:  # It breaks the unwind data.
            return []
        if self.config.target.cpu == "x86_64" or self.config.by_pass:
            return always
        if not self.courts("outliner"):
            return ["-enable-machine-outliner=never"]
        self.excuses["OUTLINED_FUNCTION"] = {"outliner"}
        return always

    def choose_conventions(self):
        known = self.conventions
        if self.config.target == RISCV64:
            self.unusual, self.only_called = [C, FAST], [C]
            return
        self.unusual = [*known.full, *known.bare, SWIFT_TAIL, NONE, *{
            "base pointer": [NONE] * 12, "return address": [GHC] * 4, "misplaced saves": [ALL] * 8,
            "root in": [MOST] * 8, "frame pointer": [GHC] * 12,
        }.get(self.risk, [])]
        if self.config.target == AARCH64:
            absent = {ALL, NONE} if self.config.llvm == 16 else set()
            absent |= {GHC} if self.risk != "return address" else set()
            absent |= {ALL} if self.risk != "misplaced saves" else set()
            self.unusual = [number for number in self.unusual if number not in absent]
        others = set(ASSIGNED) - NOT_CALLABLE - known.uncallable - known.saves_more - {
            TAIL, SWIFT_TAIL, FAST, GHC, HIPE, REGCALL, OPENCL, VECTOR}
        self.only_called = [C] * 4 + self.rng.sample(sorted(others), 3) + [
            self.rng.choice([NONE, UNKNOWN, *[HIPE] * (not self.guarantees_tail_calls)])]
        # Under -tailcallopt, LLVM 16 expects an hhvmcc callee to pop its stack arguments. These
        # calls go to a C function, which does not.
        if self.guarantees_tail_calls and self.config.llvm == 16:
            self.only_called = [C if number == HHVM else number for number in self.only_called]

    def pops(self, function):
        return function.convention in (TAIL, SWIFT_TAIL) or (
            self.guarantees_tail_calls and function.convention in (FAST, REGCALL))

    def choose_function(self, name):
        rng, config = self.rng, self.config
        usual = rng.choice([C, C, FAST, FAST if config.target == RISCV64 else TAIL])
        convention = rng.choice([usual, rng.choice(self.unusual)])
        if self.guarantees_tail_calls and self.is_system_v and rng.randrange(4) == 0:
            convention = REGCALL
        function = Function(name, convention, rng.choice([1, 1, 1, 4, 11, 14]))
        if self.has_async and rng.randrange(3) == 0:
            function.convention, function.is_async = SWIFT_TAIL, True
        # An unwinder restores only the registers that C's convention saves.
        function.may_throw = function.convention in (C, FAST, TAIL, SWIFT) and rng.randrange(5) == 0
        function.may_jump = function.fits_a_bridge and not function.may_throw and (
            rng.randrange(3) == 0)
        if function.convention == GHC:  # Its second argument would be in the frame pointer.
            function.numbers = 0
        # On x86-64, LLVM 16 lets these restore the register that holds their result.
        if function.convention in self.conventions.bare or (
                config.llvm == 16 and function.convention in (MOST, ALL)):
            function.is_bare, function.numbers = True, 0
        # LLVM miscompiles these; docs/frames.md lists them.
        if function.is_async and config.llvm == 16 and not config.by_pass:
            function.numbers = min(function.numbers, 4)
        if self.pops(function) and not config.by_pass:
            if function.numbers > 4:
                function.may_throw = False
            if config.target == AARCH64 and (config.level == 0 or self.has_register_roots):
                function.numbers = min(function.numbers, 4)
        return function

    def attributes(self, function, frame_pointer):
        # LLVM authenticates a tailcc function's return address after popping its arguments.
        signs = self.config.target == AARCH64 and not self.pops(function) and self.rng.randrange(2)
        return " ".join(["#0", *['"sign-return-address"="all"'] * signs,
                         *['"frame-pointer"="all"'] * frame_pointer, *["minsize"] * self.is_small])

    def pick_callee(self):
        self.calls_left -= 1
        return self.rng.choice(self.functions[-3:]) if self.functions and self.calls_left >= 0 \
            else None

    def add(self, function):
        self.calls_left = 2
        body = Body(self, function)
        self.text += body.text()
        self.excuses[function.name] = body.excuses()
        self.functions.append(function)
        miscompiled = self.is_system_v and self.config.llvm == 22
        may_tail_call = self.pops(function) and self.has_tail_calls and not miscompiled
        if may_tail_call and self.rng.randrange(2):
            self.add_tail_call(function)

    def add_tail_call(self, callee):
        # A tail call must not pass arguments in registers that the caller has promised to save.
        numbers = min(callee.numbers, 10) if callee.convention == REGCALL else 1
        caller = Function(f"to_{callee.name}", callee.convention, numbers, True, callee.may_throw)
        kind = "musttail" if callee.convention in (TAIL, SWIFT_TAIL) else "tail"
        arguments = ", i64 %n0" * callee.numbers + ", ptr swiftasync null" * callee.is_async
        self.text += (f"{signature(caller)} #0 {{\n  %r = {kind} call cc{callee.convention} i64 "
                      f"@{callee.name}(%gc %p{arguments})\n  ret i64 %r\n}}\n")
        self.functions.append(caller)
