"""gdb's `info gc-roots`, and its backtraces through JIT code. libstackmap-inspect does the work;
this lends it memory and registers.

The structures mirror <stackmap/triage.h> and the headers that it includes.
"""

import ctypes
import itertools
import os
import re
import signal
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import gdb  # type: ignore[import]
from gdb.FrameDecorator import FrameDecorator  # type: ignore[import]
from gdb.unwinder import Unwinder, register_unwinder  # type: ignore[import]

LIBRARY = "@libdir@/libstackmap-inspect.so.@SONAME_NUMBER@"
CPUS = {"i386:x86-64": 1, "i386:x86-64:intel": 1, "aarch64": 2, "riscv:rv64": 4}
PROGRAM_COUNTER = 0xFFFFFFFF
STATUSES = {1: "precise", 2: "foreign", 3: "not at a safepoint", 4: "lost"}
ROLES = {1: "base", 2: "derived", 3: "object", 4: "deopt"}
IN_GLOBAL, REGISTER, DIRECT, INDIRECT = 0, 1, 2, 3
LOAD, EXECUTE, WRITE, READ = 1, 1, 2, 4  # ELF's segment type and flags.
SUSPICIONS = {1: " (unmapped or protected)", 2: " (near the faulting address)"}
CLUES = {2: "root", 3: "register", 4: "stack word"}
# DWARF's numbers for the stack pointer and the callee-saved registers, by CPU.
KEPT_REGISTERS = {1: [7, 3, 6, *range(12, 16)], 2: [31, *range(19, 30)],
                  4: [2, 8, 9, *range(18, 28)]}
USAGE = "Usage: info gc-roots [all] [deopt] [unfold] [find EXPRESSION[..EXPRESSION]]"


def structure(**fields: Any) -> Any:
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


Error = structure(status=c_int, address=c_uint64, message=ctypes.c_char * 496)
RegisterName = structure(text=ctypes.c_char * 16)
Mapping = structure(start=c_uint64, end=c_uint64, offset=c_uint64, path=c_char_p, file=c_char_p)
Read = ctypes.CFUNCTYPE(c_bool, c_uint64, c_void_p, c_size_t, c_void_p)
CanRead = ctypes.CFUNCTYPE(c_bool, c_uint64, c_void_p)
GetRegister = ctypes.CFUNCTYPE(c_bool, c_uint32, POINTER(c_uint64), c_void_p)
Options = structure(size=c_size_t, read=Read, data=c_void_p, mappings=POINTER(Mapping),
                    mapping_count=c_size_t, cpu=c_int, flags=c_uint32, sysroot=c_char_p,
                    debug_dir=c_char_p, can_read=CanRead)
Line = structure(function=c_char_p, file=c_char_p, line=c_uint32, column=c_uint32)
Value = structure(kind=c_int, size=ctypes.c_uint16, reg=ctypes.c_uint16, offset=ctypes.c_int64,
                  role=c_int, has_address=c_bool, has_value=c_bool, has_distance=c_bool,
                  address=c_uint64, value=c_uint64, distance=ctypes.c_int64, variable=c_char_p,
                  suspicions=c_uint64)
Frame = structure(status=c_int, is_guessed=c_bool, pc=c_uint64, sp=c_uint64, id=c_uint64,
                  module=c_char_p, module_offset=c_uint64, symbol=c_char_p, symbol_offset=c_uint64,
                  lines=POINTER(Line), line_count=c_size_t, values=POINTER(Value),
                  value_count=c_size_t, is_added=c_bool, get_register=GetRegister,
                  registers=c_void_p, fold_period=c_size_t)
Visit = ctypes.CFUNCTYPE(c_bool, POINTER(Frame), c_void_p)
Global = structure(module=c_char_p, symbol=c_char_p, offset=c_uint64, root=Value)
VisitGlobal = ctypes.CFUNCTYPE(c_bool, POINTER(Global), c_void_p)
Fiber = structure(address=c_uint64, data=c_uint64)
Fault = structure(signal=c_int, has_address=c_bool, address=c_uint64)
Thread = structure(id=c_int, get_register=GetRegister, thread=c_void_p, fault=Fault)
Clue = structure(kind=c_int, thread=c_int, fiber=c_size_t, frame=c_size_t, pc=c_uint64, sp=c_uint64,
                 symbol=c_char_p, line=Line, value=c_uint64, address=c_uint64, reg=c_uint32)
Triage = structure(verdict=c_int, explanation=c_char_p, fault=Fault, faulting_frame=Clue,
                   source_frame=Clue, clues=POINTER(Clue), clue_count=c_size_t)


def printable(name: bytes) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1]
                   for c in name.decode(errors="backslashreplace"))


def demangled(symbol: bytes) -> str:
    name = printable(symbol)
    try:
        return str(gdb.execute(f"demangle -l c++ -- {name}", to_string=True)).strip()
    except gdb.error:
        return name


def list_mappings() -> list[Any]:
    """Each is opened as the file that gdb itself has loaded for it."""
    auxv = gdb.execute("info auxv", to_string=True)
    known = {name: int(value, 16)
             for name, value in re.findall(r"(AT_\w+) .* (0x\w+)$", auxv, re.M)}
    rows = [(int(start, 16), int(end, 16), int(offset, 16), path)
            for start, end, offset, path in re.findall(
                r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+) +(?:[-rwxps]{4} +)?(/.*?) *$",
                gdb.execute("info proc mappings", to_string=True), re.M)]
    files = {}
    for start, end, _, path in rows:
        is_program = start <= known.get("AT_ENTRY", 0) < end
        loaded = gdb.current_progspace().filename if is_program else gdb.solib_name(start)
        if is_program and path.endswith(" (deleted)") and not os.path.exists(loaded or ""):
            loaded = f"/proc/{gdb.selected_inferior().pid}/exe"
        if loaded:
            files[path] = loaded.removeprefix("target:").encode()
    vdso = [Mapping(known["AT_SYSINFO_EHDR"], path=b"[vdso]")] if "AT_SYSINFO_EHDR" in known else []
    return vdso + [Mapping(start, end, offset, path.encode(), files.get(path))
                   for start, end, offset, path in rows]


def read_memory(address: int, out: int, size: int, _: int) -> bool:
    try:
        ctypes.memmove(out, bytes(gdb.selected_inferior().read_memory(address, size)), size)
    except gdb.error:
        return False
    return True


def list_protected(files: list[Any]) -> list[range]:
    """A debugger can read what the process has protected, so it must be told apart."""
    core = re.search(r"core dump file:\s+`(.*)', ", gdb.execute("info target", to_string=True))
    if not core:
        return [range(int(start, 16), int(end, 16)) for start, end in re.findall(
            r"^ *(0x\w+) +(0x\w+) +0x\w+ +0x\w+ +-[-wxps]{3}",
            gdb.execute("info proc mappings", to_string=True), re.M)]
    with open(core[1], "rb") as file:
        offset, count, sections = struct.unpack("<32xQ16xH2xH", file.read(62))
        file.seek(offset)
        segments = struct.iter_unpack("<II8xQ16xQ8x", file.read(56 * count))
    # gdb's own cores, which alone have sections, show protected memory as read-only.
    allowing = WRITE | EXECUTE if sections > 1 else READ
    starts = {file.start for file in files} if sections > 1 else set()
    return [range(start, start + size) for kind, flags, start, size in segments
            if kind == LOAD and not flags & allowing and start not in starts]


class Target:
    """The stopped process, in the library. Close it before the process runs again."""

    def __init__(self, architecture: Any) -> None:
        self.raised: list[BaseException] = []
        # gdb links elfutils, whose functions have the names of libdwarf's.
        self.library = library = ctypes.CDLL(LIBRARY, os.RTLD_DEEPBIND)
        library.sm_cpu_register_name.restype = RegisterName
        library.sm_target_get_problem.restype = POINTER(Error)
        library.sm_target_get_fiber.restype = POINTER(Fiber)
        self.cpu = CPUS.get(architecture.name(), 0)
        mappings = list_mappings()
        self.protected = list_protected(mappings)
        debug_dir = gdb.parameter("debug-file-directory").split(":")[0].encode()
        self.options = Options(ctypes.sizeof(Options), Read(self.guarded(read_memory)), None,
                               (Mapping * len(mappings))(*mappings), len(mappings), self.cpu,
                               debug_dir=debug_dir or None,
                               can_read=CanRead(self.guarded(self.can_read)))
        self.handle, err = c_void_p(), Error()
        if self.call(library.sm_target_create, byref(self.options), byref(self.handle), byref(err)):
            raise gdb.GdbError(printable(err.message))

    def close(self) -> None:
        self.library.sm_target_destroy(self.handle)
        self.handle = c_void_p()

    def can_read(self, address: int, _: int) -> bool:
        byte = ctypes.c_char()
        return (not any(address in region for region in self.protected)
                and read_memory(address, ctypes.addressof(byte), 1, 0))

    def guarded(self, callback: Callable[..., bool]) -> Callable[..., bool]:
        """ctypes would swallow an exception, and the listing would look whole."""
        def guard(*arguments: Any) -> bool:
            try:
                return not self.raised and callback(*arguments)
            except BaseException as raised:
                self.raised.append(raised)
                return False
        return guard

    def call(self, function: Any, *arguments: Any) -> int:
        # Ctrl-C can also arrive before a guard's `try` has begun.
        def keep(unraisable: Any) -> None:
            self.raised.append(unraisable.exc_value)

        earlier, sys.unraisablehook = sys.unraisablehook, keep
        try:
            status = int(function(*arguments))
        finally:
            sys.unraisablehook = earlier
        if self.raised:
            raise self.raised[0]
        return status

    def register_name(self, number: int) -> str:
        return printable(self.library.sm_cpu_register_name(self.cpu, number).text)

    def name_for_gdb(self, number: int) -> str:
        return "pc" if number == PROGRAM_COUNTER else self.register_name(number)

    def registers_from(self, read: Callable[[str], Any]) -> Any:
        def get_register(number: int, out: Any, _: int) -> bool:
            try:
                out[0] = int(read(self.name_for_gdb(number))) % 2**64
            except (gdb.error, ValueError):
                return False
            return True
        return GetRegister(self.guarded(get_register))

    def registers_of(self, thread: Any) -> Any:
        def read(name: str) -> Any:
            thread.switch()
            return gdb.newest_frame().read_register(name)
        return self.registers_from(read)

    def walk(self, start: Any, visit: Callable[[Any], bool]) -> str | None:
        """From registers or a fiber. Returns why the walk was lost, if it was."""
        err, visitor = Error(), Visit(self.guarded(lambda frame, _: visit(frame[0])))
        call = ((self.library.sm_target_walk, self.handle, start, None)
                if isinstance(start, GetRegister)
                else (self.library.sm_target_walk_fiber, self.handle, start))
        return printable(err.message) if self.call(*call, visitor, None, byref(err)) else None

    def walk_globals(self, visit: Callable[[Any], bool]) -> str | None:
        err, visitor = Error(), VisitGlobal(self.guarded(lambda found, _: visit(found[0])))
        status = self.call(self.library.sm_target_walk_globals, self.handle, visitor, None,
                           byref(err))
        return printable(err.message) if status else None

    def each(self, getter: Any) -> Iterator[Any]:
        index = 0
        while item := getter(self.handle, c_size_t(index)):
            yield item
            index += 1

    def triage(self, threads: list[Any]) -> Any:
        given = (Thread * len(threads))(*(
            Thread(thread.num, self.registers_of(thread), None, fault_of(thread))
            for thread in threads))
        found, err = POINTER(Triage)(), Error()
        if self.call(self.library.sm_target_triage, self.handle, given, c_size_t(len(threads)),
                     byref(found), byref(err)):
            raise gdb.GdbError(printable(err.message))
        return found[0]


def fault_of(thread: Any) -> Any:
    thread.switch()
    try:
        info = gdb.parse_and_eval("$_siginfo")
        number, code = int(info["si_signo"]), int(info["si_code"])
        has_address = number in (signal.SIGSEGV, signal.SIGBUS) and 0 < code < 0x80
        address = int(info["_sifields"]["_sigfault"]["si_addr"])
        return Fault(number, has_address, address * has_address)
    except gdb.error:
        return Fault()


class FrameNumbers:
    """gdb also counts inlined calls and marks. Each frame gets the number of its own function."""

    def __init__(self, thread: Any) -> None:
        thread.switch()
        self.next = gdb.newest_frame()
        self.known: dict[tuple[int, int], int] = {}

    def of(self, pc: int, sp: int) -> str:
        try:
            while self.next and (pc, sp) not in self.known:
                frame, self.next = self.next, None
                if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
                    self.known[frame.pc(), int(frame.read_register("sp"))] = frame.level()
                self.next = frame.older()
        except gdb.error:
            pass
        return str(self.known.get((pc, sp), "?"))


class Listing:
    def __init__(self, target: Target, words: list[str], find: range | None) -> None:
        self.target, self.find, self.found = target, find, 0
        self.deopt, self.folds = "deopt" in words, "unfold" not in words and find is None

    def describe_value(self, value: Any, name: str = "") -> str:
        reg = self.target.register_name(value.reg)
        saved = f" at {value.address:#x}" * value.has_address
        place = {REGISTER: f" in {reg}" + ", saved" * value.has_address + saved,
                 DIRECT: f" = {reg}{value.offset:+}",
                 INDIRECT: f" in [{reg}{value.offset:+}]{saved}",
                 IN_GLOBAL: saved}.get(value.kind, "")
        content = hex(value.value) if value.has_value else "unknown"
        distance = f" = base{value.distance:+}" if value.has_distance else ""
        name = name or printable(value.variable or b"")
        variable = f": {name}" * bool(name)
        marks = "".join(mark for bit, mark in SUSPICIONS.items() if value.suspicions & bit)
        return f"      {ROLES[value.role]:8} {content}{distance}{place}{variable}{marks}"

    def describe_frame(self, frame: Any) -> str:
        values = [value for value in frame.values[:frame.value_count]
                  if (self.deopt or ROLES[value.role] != "deopt")
                  and (self.find is None or value.has_value and value.value in self.find)]
        self.found += len(values)
        is_sure = STATUSES[frame.status] in ("precise", "foreign") and not frame.is_guessed
        if self.find is not None and is_sure and not values:
            return ""
        head = STATUSES[frame.status] + f" {frame.pc:#x}" * bool(frame.pc)
        if frame.symbol or frame.module:
            offset = frame.symbol_offset if frame.symbol else frame.module_offset
            head += f" {function_of(frame)}+{offset:#x}"
        return "\n".join([
            head + " (its caller is a guess)" * frame.is_guessed,
            *(f"      {'inlined' if i else 'at':8} {printable(line.file or b'?')}:{line.line}"
              for i, line in enumerate(frame.lines[:frame.line_count])),
            *map(self.describe_value, values)])

    def show_stack(self, title: str, start: Any, numbers: FrameNumbers | None) -> None:
        frames: list[tuple[int, int, str, int]] = []

        def visit(frame: Any) -> bool:
            frames.append((frame.pc, frame.sp, self.describe_frame(frame),
                           frame.fold_period * self.folds))
            return True

        def number(at: int) -> str:
            return numbers.of(*frames[at][:2]) if numbers else str(at)

        # Nothing is printed during the walk, where the pager's quit could not get out.
        problem = self.target.walk(start, visit)
        lines = []
        for period, group in itertools.groupby(range(len(frames)), lambda at: frames[at][3]):
            members = list(group)
            if period:
                lines.append(f"  #{number(members[0])} to #{number(members[-1])} repeat the "
                             f"{period} above; `unfold` lists them")
            else:
                lines += [f"  #{number(at):<2} {frames[at][2]}" for at in members if frames[at][2]]
        if lines or problem:
            print("\n".join([title, *lines, *[f"      {problem}"] * bool(problem), ""]))

    def show_globals(self) -> None:
        lines: list[str] = []

        def visit(found: Any) -> bool:
            name = demangled(found.symbol) if found.symbol else printable(found.module)
            if self.find is None or found.root.value in self.find:
                lines.append(self.describe_value(found.root,
                                                 name + f"+{found.offset}" * bool(found.offset)))
            return True

        problem = self.target.walk_globals(visit)
        self.found += len(lines)
        if lines or problem:
            print("\n".join(["Globals", *lines, *[f"      {problem}"] * bool(problem), ""]))

    def describe_clue(self, clue: Any, threads: list[Any]) -> str:
        if clue.fiber:
            frame = f"fiber {clue.fiber}, #{clue.frame}"
        else:
            thread = next(thread for thread in threads if thread.num == clue.thread)
            frame = f"thread {clue.thread}, #{FrameNumbers(thread).of(clue.pc, clue.sp)}"
        symbol = clue.line.function or clue.symbol
        text = f"{frame} {demangled(symbol) if symbol else hex(clue.pc)}"
        if clue.line.file:
            text += f" at {printable(clue.line.file)}:{clue.line.line}"
        if clue.kind not in CLUES:
            return text
        place = f"at {clue.address:#x}" if clue.address else self.target.register_name(clue.reg)
        return f"{CLUES[clue.kind]} {place} holds {clue.value:#x}: {text}"

    def show(self, threads: list[Any], with_fibers: bool) -> None:
        target, every = self.target, gdb.selected_inferior().threads()
        every = [thread for thread in reversed(every) if thread.is_stopped()]
        triage = target.triage(every)
        if triage.fault.signal and self.find is None:
            print(signal.Signals(triage.fault.signal).name
                  + f" at address {triage.fault.address:#x}" * triage.fault.has_address
                  + f" in {self.describe_clue(triage.source_frame, every)}\n")
        for thread in threads:
            self.show_stack(f"Thread {thread.num} (LWP {thread.ptid[1]})",
                            target.registers_of(thread), FrameNumbers(thread))
        fibers = target.each(target.library.sm_target_get_fiber) if with_fibers else []
        for number, fiber in enumerate(fibers, 1):
            self.show_stack(f"Fiber {number} with data {fiber[0].data:#x}", fiber, None)
        if with_fibers:
            self.show_globals()
        for problem in target.each(target.library.sm_target_get_problem):
            print(f"warning: {printable(problem[0].message)}")

        if not self.found:
            searched = "Threads, a world's parked fibers and globals were" if with_fibers else (
                "Without `all`, only this thread was")
            print(f"No known root{' holds that' if self.find else 's'}. {searched} searched. "
                  "Any other stack that was left with sm_park() cannot be seen.")
        if triage.verdict and self.find is None:
            print(f"Verdict: {printable(triage.explanation)}")
            for clue in triage.clues[:triage.clue_count]:
                print(f"  {self.describe_clue(clue, every)}")


def function_of(frame: Any) -> str:
    if frame.symbol:
        return demangled(frame.symbol)
    return printable(frame.module) + (f"@{frame.pc - frame.module_offset:#x}" if frame.is_added
                                      else "")


class InfoGcRoots(gdb.Command):  # type: ignore[misc]
    """List the GC roots in the frames of the selected thread, and explain a crash.
Usage: info gc-roots [all] [deopt] [unfold] [find EXPRESSION[..EXPRESSION]]
  all     in every thread and parked fiber, and in globals
  deopt   with deopt values
  unfold  with every frame of a recursion
  find    only the roots that hold this address, or one in this range"""

    def __init__(self) -> None:
        super().__init__("info gc-roots", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        options, finds, expression = f"{argument} ".partition("find ")
        words = options.split()
        if set(words) - {"all", "deopt", "unfold"} or (finds and not expression.strip()):
            raise gdb.GdbError(USAGE)
        selected = gdb.selected_thread()
        if not selected:
            raise gdb.GdbError("There is no process or core.")
        threads = gdb.selected_inferior().threads() if "all" in words else [selected]
        if not all(thread.is_stopped() for thread in threads):
            raise gdb.GdbError("A thread is running; interrupt it first.")

        with ExitStack() as stack:
            stack.callback(gdb.selected_frame().select)
            stack.callback(selected.switch)
            try:
                ends = [int(gdb.parse_and_eval(end)) % 2**64
                        for end in expression.split("..", 1) if finds]
                target = Target(gdb.newest_frame().architecture())
            except (gdb.error, OSError) as cause:
                raise gdb.GdbError(str(cause)) from cause
            stack.callback(target.close)
            listing = Listing(target, words, range(ends[0], ends[-1] + 1) if ends else None)
            listing.show(sorted(threads, key=lambda thread: int(thread.num)), "all" in words)


class AddedCode(Unwinder):  # type: ignore[misc]
    """Steps and names the frames of code that was added to an index, of which gdb knows nothing."""

    def __init__(self) -> None:
        super().__init__("libstackmap")
        self.priority = 100
        self.target: Target | None = None
        self.names: dict[int, str] = {}
        for event in (gdb.events.cont, gdb.events.exited, gdb.events.new_objfile,
                      gdb.events.memory_changed):
            event.connect(self.forget)

    def forget(self, _: Any) -> None:
        if self.target:
            self.target.close()
        self.target = None
        self.names.clear()

    def step(self, target: Target, pending: Any, pc: int) -> dict[str, int]:
        """The caller's registers; or none, unless the frame is in added code."""
        caller: dict[str, int] = {}
        seen = False

        def visit(frame: Any) -> bool:
            nonlocal seen
            value = c_uint64()
            if not seen and frame.is_added:
                self.names[pc] = function_of(frame)
                seen = True
                return True
            for number in [PROGRAM_COUNTER, *KEPT_REGISTERS[target.cpu]] * seen:
                if frame.get_register(number, byref(value), frame.registers):
                    caller[target.name_for_gdb(number)] = value.value
            return False

        # A walk starts inside an instruction, and an older frame is inside its call.
        inside = pc - bool(pending.level())
        target.walk(target.registers_from(
            lambda name: inside if name == "pc" else pending.read_register(name)), visit)
        return caller

    def __call__(self, pending: Any) -> Any:
        pc = pending.read_register("pc")
        if gdb.solib_name(int(pc)) or " in section " in gdb.execute(f"info symbol {int(pc)}",
                                                                    to_string=True):
            return None
        try:
            self.target = self.target or Target(pending.architecture())
        except (gdb.error, gdb.GdbError, OSError):
            return None
        caller = self.step(self.target, pending, int(pc))
        if "pc" not in caller:
            return None
        sp = caller[self.target.name_for_gdb(KEPT_REGISTERS[self.target.cpu][0])]
        identity = type("FrameId", (), {"sp": gdb.Value(sp).cast(pc.type),
                                        "pc": gdb.Value(caller["pc"]).cast(pc.type)})
        unwound = pending.create_unwind_info(identity)
        for name, value in caller.items():
            kind = pending.read_register(name).type
            unwound.add_saved_register(name, gdb.Value(value).cast(kind))
        return unwound

    def filter(self, frames: Iterator[Any]) -> Iterator[Any]:
        names = self.names

        class Named(FrameDecorator):  # type: ignore[misc]
            def function(self) -> Any:
                return names.get(self.inferior_frame().pc()) or super().function()

        return map(Named, frames)


InfoGcRoots()
added_code = gdb.frame_filters["libstackmap"] = AddedCode()
register_unwinder(None, added_code, replace=True)
