"""gdb's `info gc-roots`. libstackmap-inspect does the work; this lends it memory and registers.

The structures mirror <stackmap/target.h>.
"""

import ctypes
import os
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import gdb  # type: ignore[import]

LIBRARY = "@libdir@/libstackmap-inspect.so.0"
CPUS = {"i386:x86-64": 1, "i386:x86-64:intel": 1, "aarch64": 2}
PROGRAM_COUNTER = 0xFFFFFFFF
STATUSES = {1: "precise", 2: "foreign", 3: "not at a safepoint", 4: "lost"}
ROLES = {1: "base", 2: "derived", 3: "object", 4: "deopt"}
REGISTER, DIRECT, INDIRECT = 1, 2, 3


def structure(**fields: Any) -> Any:
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


Error = structure(status=c_int, reserved=c_uint32, address=c_uint64, message=ctypes.c_char * 496)
RegisterName = structure(text=ctypes.c_char * 16)
Mapping = structure(start=c_uint64, end=c_uint64, offset=c_uint64, path=c_char_p, file=c_char_p,
                    reserved=c_uint64 * 3)
Read = ctypes.CFUNCTYPE(c_bool, c_uint64, c_void_p, c_size_t, c_void_p)
GetRegister = ctypes.CFUNCTYPE(c_bool, c_uint32, POINTER(c_uint64), c_void_p)
Options = structure(size=c_size_t, read=Read, data=c_void_p, mappings=POINTER(Mapping),
                    mapping_count=c_size_t, cpu=c_int, flags=c_uint32, sysroot=c_char_p,
                    debug_dir=c_char_p)
Line = structure(function=c_char_p, file=c_char_p, line=c_uint32, column=c_uint32,
                 reserved=c_uint64 * 2)
Value = structure(kind=c_int, size=ctypes.c_uint16, reg=ctypes.c_uint16, offset=ctypes.c_int64,
                  role=c_int, has_address=c_bool, has_value=c_bool, has_distance=c_bool,
                  address=c_uint64, value=c_uint64, distance=ctypes.c_int64, variable=c_char_p,
                  reserved=c_uint64 * 2)
Frame = structure(status=c_int, is_guessed=c_bool, pc=c_uint64, sp=c_uint64, id=c_uint64,
                  module=c_char_p, module_offset=c_uint64, symbol=c_char_p, symbol_offset=c_uint64,
                  lines=POINTER(Line), line_count=c_size_t, values=POINTER(Value),
                  value_count=c_size_t)
Visit = ctypes.CFUNCTYPE(c_bool, POINTER(Frame), c_void_p)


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


class Listing:
    def __init__(self, stack: ExitStack, deopt: bool, find: int | None) -> None:
        self.deopt, self.find = deopt, find
        self.raised: list[BaseException] = []
        # gdb links elfutils, whose functions have the names of libdwarf's.
        self.library = library = ctypes.CDLL(LIBRARY, os.RTLD_DEEPBIND)
        library.sm_cpu_register_name.restype = RegisterName
        library.sm_target_get_problem.restype = POINTER(Error)
        self.cpu = CPUS.get(gdb.newest_frame().architecture().name(), 0)
        mappings = list_mappings()
        debug_dir = gdb.parameter("debug-file-directory").split(":")[0].encode()
        self.options = Options(ctypes.sizeof(Options), Read(self.guarded(read_memory)), None,
                               (Mapping * len(mappings))(*mappings), len(mappings), self.cpu,
                               debug_dir=debug_dir or None)
        self.target, err = c_void_p(), Error()
        stack.callback(library.sm_target_destroy, self.target)
        if self.call(library.sm_target_create, byref(self.options), byref(self.target), byref(err)):
            raise gdb.GdbError(printable(err.message))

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

    def get_register(self, number: int, out: Any, _: int) -> bool:
        try:
            name = "pc" if number == PROGRAM_COUNTER else self.register_name(number)
            out[0] = int(gdb.newest_frame().read_register(name)) % 2**64
        except (gdb.error, ValueError):
            return False
        return True

    def describe_value(self, value: Any) -> str:
        reg = self.register_name(value.reg)
        saved = f" at {value.address:#x}" * value.has_address
        place = {REGISTER: f" in {reg}" + ", saved" * value.has_address + saved,
                 DIRECT: f" = {reg}{value.offset:+}",
                 INDIRECT: f" in [{reg}{value.offset:+}]{saved}"}.get(value.kind, "")
        content = hex(value.value) if value.has_value else "unknown"
        distance = f" = base{value.distance:+}" if value.has_distance else ""
        variable = f": {printable(value.variable)}" if value.variable else ""
        return f"      {ROLES[value.role]:8} {content}{distance}{place}{variable}"

    def describe_frame(self, number: int, frame: Any) -> list[str]:
        values = [value for value in frame.values[:frame.value_count]
                  if (self.deopt or ROLES[value.role] != "deopt")
                  and (self.find is None or value.has_value and value.value == self.find)]
        is_sure = STATUSES[frame.status] in ("precise", "foreign") and not frame.is_guessed
        if self.find is not None and is_sure and not values:
            return []
        head = f"  #{number:<2} {STATUSES[frame.status]}" + f" {frame.pc:#x}" * bool(frame.pc)
        if frame.symbol:
            head += f" {demangled(frame.symbol)}+{frame.symbol_offset:#x}"
        elif frame.module:
            head += f" {printable(frame.module)}+{frame.module_offset:#x}"
        return [head + " (its caller is a guess)" * frame.is_guessed,
                *(f"      {'inlined' if i else 'at':8} {printable(line.file or b'?')}:{line.line}"
                  for i, line in enumerate(frame.lines[:frame.line_count])),
                *map(self.describe_value, values)]

    def show_thread(self, thread: Any) -> None:
        thread.switch()
        frames: list[list[str]] = []

        def visit(frame: Any, _: int) -> bool:
            frames.append(self.describe_frame(len(frames), frame[0]))
            return True

        # Nothing is printed during the walk, where the pager's quit could not get out.
        err = Error()
        if self.call(self.library.sm_target_walk, self.target,
                     GetRegister(self.guarded(self.get_register)), None, Visit(self.guarded(visit)),
                     None, byref(err)):
            frames.append([f"      {printable(err.message)}"])
        if any(frames):
            print(f"Thread {thread.num} (LWP {thread.ptid[1]})")
            print("\n".join(line for lines in frames for line in lines) + "\n")

    def show_problems(self) -> None:
        index = 0
        while problem := self.library.sm_target_get_problem(self.target, c_size_t(index)):
            print(f"warning: {printable(problem[0].message)}")
            index += 1


class InfoGcRoots(gdb.Command):  # type: ignore[misc]
    """List the GC roots in the frames of the selected thread.
Usage: info gc-roots [all] [deopt] [find EXPRESSION]
  all    in every thread
  deopt  with deopt values
  find   only the roots that hold this address"""

    def __init__(self) -> None:
        super().__init__("info gc-roots", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        words, finds, expression = f"{argument} ".partition("find ")
        if set(words.split()) - {"all", "deopt"} or (finds and not expression.strip()):
            raise gdb.GdbError("Usage: info gc-roots [all] [deopt] [find EXPRESSION]")
        selected = gdb.selected_thread()
        if not selected:
            raise gdb.GdbError("There is no process or core.")
        threads = gdb.selected_inferior().threads() if "all" in words.split() else [selected]
        if not all(thread.is_stopped() for thread in threads):
            raise gdb.GdbError("A thread is running; interrupt it first.")

        with ExitStack() as stack:
            stack.callback(gdb.selected_frame().select)
            stack.callback(selected.switch)
            try:
                find = int(gdb.parse_and_eval(expression)) % 2**64 if finds else None
                listing = Listing(stack, "deopt" in words.split(), find)
            except (gdb.error, OSError) as cause:
                raise gdb.GdbError(str(cause)) from cause
            for thread in sorted(threads, key=lambda thread: int(thread.num)):
                listing.show_thread(thread)
            listing.show_problems()


InfoGcRoots()
