"""Calling conventions, swiftasync and the outliner: scanned rightly, or refused with a remedy.

Each test first asserts that the compiled code has the feature that it is about.
"""

import re

import pytest
from mutators import (ALL, ASSIGNED, CONVENTIONS, FAST, GHC, HHVM, NONE, NOT_CALLABLE, TAIL,
                      UNKNOWN, C)
from toolchain import (AARCH64, CONFIGS, EACH_TARGET, FULL, REGISTER_ROOTS, ROOT, X86_64,
                       read_records, run, source)
from views import SMDUMP

VARIABLE = "%memory = alloca i8, i64 %n\n call void @escape(ptr %memory)\n"
ALIGNED = "%aligned = alloca i8, align 128\n call void @escape(ptr %aligned)\n"


def where(condition):
    return pytest.mark.parametrize("config", list(filter(condition, CONFIGS)), ids=str)


# For a test that itself decides on the frame pointer.
either_way = where(lambda config: not config.frame_pointer)


def assert_refused(shop, made, status, *words):
    """By registration, before any mode has run, and by --check in the same words."""
    assert shop.assert_refused(shop.link(made), status, *words).stdout.startswith("refused")
    checked = run(SMDUMP, "--check", made, check=False)
    assert checked.returncode == 1 and all(word in checked.stdout for word in words), checked


def record_of(made, convention):
    return next(record for record in read_records(made) if record.convention == convention)


def calling(convention, frame="", callee="gc_collect"):
    return source("conventions/caller.ll", CONVENTION=f"cc{convention}", LOCALS=frame,
                  CALLEE=callee)


def crowded(convention, managed=True):
    """@crowded collects with numbers in all the registers that C's convention saves."""
    loads = "".join(f"%k{i} = load volatile i64, ptr @number\n" for i in range(14))
    stores = "".join(f"store volatile i64 %k{i}, ptr @number\n" for i in range(14))
    strategy = 'gc "statepoint-example"' * managed
    return (f"@number = global i64 1\ndefine cc{convention} void @crowded() #0 {strategy} {{\n"
            f"{loads}call void @gc_collect()\n{stores}ret void\n}}\n")


CALLED = 6540


@where(lambda config: config.target == AARCH64 and config.level and not config.frame_pointer)
def test_outlined_statepoints(shop):
    text = source("conventions/outlined.ll")
    made = shop.compile(text, optimise=False)
    assert "OUTLINED_FUNCTION_0" in shop.symbol_sizes(made)
    assert any(record.stack_size == 0 and record.roots for record in read_records(made))
    assert_refused(shop, made, "SM_ERR_UNSUPPORTED", "outliner", "-enable-machine-outliner=never")
    mended = shop.compile(text, "-enable-machine-outliner=never", optimise=False)
    shop.stress(shop.link(mended))


def test_the_outliner_leaves_statepoints_alone_on_x86_64(shop):
    made = shop.compile(source("conventions/outlined.ll"), "-enable-machine-outliner",
                        optimise=False)
    assert all(record.stack_size for record in read_records(made))
    shop.stress(shop.link(made))


def tags_frame_pointer(shop, made):
    return re.search(r"btsq\t\$0x3c, %rbp|orr\tx29, x29, #0x1000000000000000",
                     shop.disassemble(made))


@where(lambda config: config.frame_pointer and config.target == X86_64)
@pytest.mark.parametrize("flags", [(), ("-swift-async-fp=never",)], ids=["tagged", "untagged"])
def test_swiftasync_roots_that_llvm_misplaces(shop, config, flags):
    text = source("conventions/async.ll", LOCALS="")
    made = shop.compile(text, *flags, optimise=False)
    assert "leaq\t0x8(%rsp), %rbp" in shop.disassemble(made)
    assert bool(tags_frame_pointer(shop, made)) == (not flags)
    assert read_records(made)[1].roots[0].register == X86_64.sp
    assert_refused(shop, made, "SM_ERR_UNSUPPORTED", "swiftasync", '"frame-pointer"="none"')
    shop = shop.for_config(config.but(frame_pointer=False))
    shop.stress(shop.link(shop.compile(text, *flags, optimise=False)))


@either_way
@pytest.mark.parametrize("frame", ["", VARIABLE, ALIGNED, VARIABLE + ALIGNED],
                         ids=["fixed", "variable", "aligned", "both"])
def test_managed_swiftasync_frames(shop, config, frame):
    shop = shop.for_config(config.but(frame_pointer=True))
    text = source("conventions/async.ll", LOCALS=frame)
    if not frame and config.target == X86_64:  # Only a frame without roots is described rightly.
        text = text.replace("%v = load i64, %gc %a", "%v = add i64 0, 1")
    made = shop.compile(text, optimise=False)
    assert tags_frame_pointer(shop, made)
    assert read_records(made)[-1].roots[0].register == config.target.fp
    shop.stress(shop.link(made), expected=41)


def across_async():
    return source("conventions/async_bridge.ll") + source("frames/across_bridge.ll",
                                                          BRIDGE="through_async")


@either_way
def test_a_foreign_swiftasync_frame(shop, config):
    shop = shop.for_config(config.but(frame_pointer=True))
    made = shop.compile(across_async(), optimise=False)
    assert tags_frame_pointer(shop, made)
    shop.stress(shop.link(made), expected=63213)


@where(lambda config: config.level and not config.frame_pointer)
def test_a_root_in_the_register_that_swiftasync_tags(shop, config):
    roots = range(12)
    text = source("conventions/async_bridge.ll") + "\n".join([
        "define i64 @inner(%gc %p, i64 %n) #0 { call void @gc_collect()\n ret i64 0 }",
        'define i64 @run() #0 gc "statepoint-example" {',
        *(f"%p{i} = call %gc @box(i64 {i})" for i in roots),
        "%r = call i64 @through_async(ptr @inner, %gc null, i64 0)",
        *(f"%v{i} = load volatile i64, %gc %p{i}" for i in roots), "ret i64 %v11", "}"])
    made = shop.compile(text, *REGISTER_ROOTS, optimise=False)
    assert tags_frame_pointer(shop, made)
    assert f"Register R#{config.target.fp}" in {root.text for root in read_records(made)[-1].roots}
    shop.assert_refused(shop.link(made), "SM_ERR_LOST_REGISTER", "swiftasync", "frame-pointer")
    shop = shop.for_config(config.but(frame_pointer=True))
    shop.stress(shop.link(shop.compile(text, *REGISTER_ROOTS, optimise=False)))


@where(lambda config: config.llvm >= 19)
def test_a_base_pointer_that_the_call_destroys(shop, config):
    made = shop.compile(crowded(NONE) + calling(NONE, VARIABLE + ALIGNED, "crowded"))
    assert record_of(made, NONE).roots[0].register == config.target.base_pointer
    assert_refused(shop, made, "SM_ERR_LOST_REGISTER", "addressed through", "preserve_nonecc",
                   "no variable alloca")
    mended = shop.compile(crowded(NONE) + calling(NONE, ALIGNED, "crowded"))
    shop.stress(shop.link(mended), expected=CALLED)


@either_way
@pytest.mark.parametrize("convention", [GHC, UNKNOWN])
def test_a_frame_pointer_that_the_call_destroys(shop, config, convention):
    shop = shop.for_config(config.but(frame_pointer=True))
    made = shop.compile(calling(convention))
    assert record_of(made, convention).roots
    is_pushed = (config.target, convention) == (X86_64, GHC) and config.llvm >= 20
    assert_refused(shop, made, "SM_ERR_NO_UNWIND" if is_pushed else "SM_ERR_LOST_REGISTER",
                   "ghccc" if convention == GHC else "unknown", "no frame pointer")
    shop = shop.for_config(config.but(frame_pointer=False))
    shop.stress(shop.link(shop.compile(calling(convention))), expected=CALLED)


@where(lambda config: config.level and not config.frame_pointer)
def test_a_register_root_across_an_unknown_convention(shop):
    made = shop.compile(calling(UNKNOWN), *REGISTER_ROOTS)
    assert record_of(made, UNKNOWN).roots[0].kind == "Register"
    assert_refused(shop, made, "SM_ERR_LOST_REGISTER", "a root is in", "convention 200",
                   "out of registers")


@where(lambda config: config.target == AARCH64 and config.level and not config.frame_pointer)
def test_a_ghccc_function_on_aarch64(shop):
    made = shop.compile(crowded(GHC) + calling(GHC, callee="crowded"))
    assert "x30" not in shop.disassemble(made).split("<crowded>:")[1].split("<middle>:")[0]
    assert_refused(shop, made, "SM_ERR_NO_UNWIND", "ghccc", "another convention")


@where(lambda config: config.target == AARCH64 and config.llvm >= 19 and config.level)
@pytest.mark.parametrize("managed", [True, False], ids=["managed", "foreign"])
def test_a_preserve_all_function_that_saves_too_much(shop, managed):
    # The array keeps callees from overwriting the saves, so the program runs without a collector.
    text = crowded(ALL, managed).replace(
        "%k0 =", "%room = alloca [2000 x i8]\ncall void @escape(ptr %room)\n%k0 =")
    made = shop.compile(text + calling(ALL, callee="crowded"))
    assert re.search(r"stp\tx20, x19, \[sp, #-0x\w+\]\n", shop.disassemble(made))
    words = "SM_ERR_UNSUPPORTED", "preserve_all", "use preserve_most"
    if managed:
        assert_refused(shop, made, *words)
    else:
        assert shop.assert_refused(shop.link(made), *words).stdout.startswith(f"off {CALLED} ")


@where(lambda config: config.target == AARCH64 and config.llvm >= 19)
def test_a_preserve_all_function_that_saves_less(shop):
    text = f"define cc{ALL} void @stub() #0 {{\n call void @gc_collect()\n ret void\n}}\n"
    made = shop.compile(text + calling(ALL, callee="stub"))
    assert "stp\tq31, q30" in shop.disassemble(made)
    shop.stress(shop.link(made), expected=CALLED)


def definable(config):
    known = CONVENTIONS[config.target]
    absent = {GHC, ALL, *[NONE] * (config.llvm < 19)} if config.target == AARCH64 else set()
    return sorted({C, FAST, TAIL, *known.full, *known.bare} - absent)


@pytest.mark.parametrize("managed", [True, False], ids=["managed", "foreign"])
@pytest.mark.parametrize("config, convention", [
    (config, convention) for config in CONFIGS if config.level and not config.frame_pointer
    for convention in definable(config)], ids=str)
def test_older_register_roots_survive_each_convention(shop, config, convention, managed):
    """The callee overwrites all it may. The oldest frame's registers must be found all the same."""
    text = crowded(convention, managed) + calling(convention, callee="crowded")
    # Nothing of @middle's may be in a register that only this convention saves.
    text = text.replace("%v = load volatile i64, %gc %kept", "%v = add i64 0, 40")
    made = shop.compile(text, *REGISTER_ROOTS, optimise=False)
    assert record_of(made, convention)
    assert {root.kind for root in read_records(made)[-1].roots} == {"Register"}
    shop.stress(shop.link(made), expected=CALLED)


def callable_conventions(target):
    return sorted(set(ASSIGNED) - NOT_CALLABLE - ({83} if target == X86_64 else set()))


def ask_llc_about_calls(llvm, target, pattern, *flags):
    """By convention: what `pattern` captures in the instructions that llc picks for a call."""
    numbers = callable_conventions(target)
    numbers.remove(108)  # llc crashes on a plain call of this thunk.
    calls = "".join(f"call cc{number} void @f()\n" for number in numbers)
    printed = run(f"llc-{llvm}", f"-mtriple={target.name}-linux-gnu", "-o", "-",
                  "-print-after=finalize-isel", *flags,
                  input=f"declare void @f()\ndefine void @g() {{\n{calls}ret void\n}}").stderr
    return dict(zip(numbers, re.findall(pattern, printed), strict=True))


@pytest.mark.parametrize("config", [c.but(llvm=22 if FULL else 19) for c in EACH_TARGET], ids=str)
def test_the_table_of_conventions_against_llvm(shop, config):
    """A base pointer across each convention is refused if LLVM's own mask says it is destroyed."""
    known = CONVENTIONS[config.target]
    numbers = callable_conventions(config.target)
    text = "".join(
        calling(number, VARIABLE + ALIGNED).split("define i64 @run")[0].replace(
            "@middle", f"@across_{number}") for number in numbers)
    made = shop.compile(text, optimise=False)
    assert {record.convention for record in read_records(made)} == set(numbers)
    said = run(SMDUMP, "--check", made, check=False).stdout
    refused = set(map(int, re.findall(r": error: across_(\d+)", said)))
    assert refused == (known.destroys_base_pointer | known.destroys_frame_pointer) - {UNKNOWN}

    masks = ask_llc_about_calls(config.llvm, config.target, r"<regmask([^>]*)>",
                                "-print-regmask-num-regs=-1")
    needed = {"$rbx", "$rbp"} if config.target == X86_64 else {"$x19", "$fp"}
    destroying = {number for number, mask in masks.items() if not needed <= set(mask.split())}
    assert NONE in destroying and destroying <= refused


@pytest.mark.parametrize("llvm", sorted({config.llvm for config in CONFIGS}))
def test_the_manual_says_which_conventions_pop_on_x86_64(llvm):
    popped = ask_llc_about_calls(llvm, X86_64, r"ADJCALLSTACKUP64 \d+, (\d+)", "-tailcallopt")
    popping = {number for number, size in popped.items() if int(size)}
    rows = re.findall(r"\((\d+)\) \|[^|]*[Pp]ops", (ROOT / "docs/frames.md").read_text())
    assert popping == set(map(int, rows)) - (set() if llvm == 16 else {HHVM})


def test_the_manual_names_every_convention():
    section = (ROOT / "docs/frames.md").read_text().split("## Calling conventions")[1]
    named = set()
    for first, last in re.findall(r"\((\d+)(?: to (\d+))?\)", section):
        named |= set(range(int(first), int(last or first) + 1))
    assert named >= set(ASSIGNED)


@where(lambda config: config.target == X86_64 and config.llvm < 20)  # Others lose the arguments.
def test_a_regcall_callee_that_pops(shop):
    text = source("conventions/regcall_tail_call.ll",
                  PARAMETERS=", ".join(f"i64 %a{i}" for i in range(10)),
                  ARGUMENTS=", ".join(["i64 0"] * 10))
    made = shop.compile(text, "-tailcallopt", optimise=False)
    assert "retq\t$0x28" in shop.disassemble(made)
    assert record_of(made, 92).roots[0].register == X86_64.sp
    shop.stress(shop.link(made))


@where(lambda config: config.llvm >= 19)
def test_a_deopt_value_behind_a_destroyed_register(shop, config):
    def program(convention):
        made = shop.compile(source("conventions/deopt.ll", CONVENTION=convention), optimise=False)
        dumped = run("llvm-readobj-19", "--stackmap", made).stdout
        assert f"Indirect [R#{config.target.base_pointer} " in dumped
        return shop.link(made, main="conventions/read_deopt.c")

    assert shop.run(program("ccc")).stdout == "found\n24\n"
    done = shop.assert_refused(program("preserve_nonecc"), "SM_ERR_LOST_REGISTER",
                               "preserve_nonecc", "another convention")
    assert done.stdout.startswith("found\n")
