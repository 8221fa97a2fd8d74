"""Every kind of frame, running under the moving collector.

Each test first asserts that the compiled code has the feature that it is about. With LLVM 19
the program then runs again, stripped, from a prebuilt index.
"""

import re
from pathlib import Path

import pytest
from ports import (BRIDGES, REFUSED_BRIDGES, bridges_of, has_narrow_pointers, llc_refuses,
                   loses_growing_arguments)
from toolchain import (AARCH64, CONFIGS, PORT_CONFIGS, REGISTER_ROOTS, RISCV64, X86_64,
                       read_records, source)

DYNAMIC = 2**64 - 1
NO_CONVENTION = "Unsupported calling convention"


@pytest.fixture(autouse=True)
def from_a_prebuilt_index_too(shop, config):
    shop.also_ships = config.tries_prebuilt_index


def where(condition=lambda config: True):
    return pytest.mark.parametrize("config", list(filter(condition, CONFIGS + PORT_CONFIGS)),
                                   ids=str)


everywhere = where()
# LLVM keeps roots in registers only when it optimises.
with_register_roots = where(lambda config: config.level > 0)
on_aarch64 = where(lambda config: config.target == AARCH64)


def roots_of(path):
    return [root for record in read_records(path) for root in record.roots]


def has_register_roots(path):
    return any(root.kind == "Register" for root in roots_of(path))


def assert_miscompiled(shop, made, expected):
    """LLVM's own fault: the program goes wrong with the collector off."""
    assert not shop.run(shop.link(made), check=False).stdout.startswith(f"off {expected} ")


@everywhere
def test_stack_arguments(shop, config):
    made = shop.compile(source("frames/stack_arguments.ll"), optimise=False)
    pushes = config.level and (config.frame_pointer or not config.target.is_macos)
    on_stack = r"movq\t\$0xb, 0x50\(%r" if config.target.is_windows else {
        "x86_64": r"pushq\t\$0xb" if pushes else r"movq\t\$0xb, 0x20\(%r",
        "aarch64": r"st[rp]\t.*\[(sp|x\d+), #0x1[08]\]",
        "riscv64": r"sd\t\w+, 0x10\(sp\)"}[config.target.cpu]
    assert re.search(on_stack, shop.disassemble(made))
    shop.stress(shop.link(made))


@everywhere
def test_dynamic_frames(shop, config):
    made = shop.compile(source("frames/dynamic.ll"))
    bases = {root.register for record in read_records(made) for root in record.roots
             if record.stack_size == DYNAMIC}
    assert bases == {config.target.sp, config.target.fp, config.target.base_pointer}
    shop.stress(shop.link(made))


@everywhere
def test_frames_of_megabytes(shop):
    made = shop.compile(source("frames/huge_frame.ll"))
    assert any(3 << 20 < record.stack_size < DYNAMIC for record in read_records(made))
    shop.stress(shop.link(made))


@everywhere
def test_hundreds_of_roots(shop):
    count = 300
    lines = ['define i64 @run() #0 gc "statepoint-example" {', "%one = call i64 @opaque(i64 1)"]
    lines += [f"%p{i} = call %gc @box_in_place(i64 {i})" for i in range(count)]
    lines += [f"%d{i} = getelementptr i64, %gc %p{i}, i64 %one" for i in range(count)]
    lines += ["call void @gc_collect()", "%s0 = add i64 0, 0"]
    for i in range(count):
        lines += [f"%v{i} = load volatile i64, %gc %d{i}", f"%s{i + 1} = add i64 %s{i}, %v{i}"]
    lines += [f"ret i64 %s{count}", "}", 'declare %gc @box_in_place(i64) "gc-leaf-function"']
    made = shop.compile("\n".join(lines), optimise=False)
    assert max(len({d for b, d in record.pairs if b != d})
               for record in read_records(made)) == count
    counted = shop.stress(shop.link(made), expected=count * (count + 1) // 2)
    assert counted.roots == count


@everywhere
def test_derived_pointers(shop):
    made = shop.compile(source("frames/derived.ll"), optimise=False)
    pairs = read_records(made)[0].pairs
    bases = [base for base, _ in pairs]
    assert any(bases.count(base) == 2 and (base, base) not in pairs for base in bases)
    assert any(bases.count(base) == 3 and (base, base) in pairs for base in bases)
    assert ("Constant", "Indirect") in [(base.kind, derived.kind) for base, derived in pairs]
    shop.stress(shop.link(made), expected=101 + 107 + 1000 + 1002 + 1003 + 50000)


@everywhere
def test_vectors(shop):
    made = shop.compile(source("frames/vectors.ll"), optimise=False)
    pairs = read_records(made)[0].pairs
    assert {(base.size, derived.size, base == derived) for base, derived in pairs} == {
        (16, 16, True), (16, 16, False), (8, 16, False)}
    shop.stress(shop.link(made))


@where(lambda config: config.target.cpu == "x86_64")
def test_wide_vector(shop):
    if " avx2 " not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU lacks AVX2")
    made = shop.compile(source("frames/wide_vector.ll"), "-mattr=+avx2")
    record = read_records(made)[0]
    assert record.stack_size == DYNAMIC and record.roots[0].size == 32
    shop.stress(shop.link(made))


@everywhere
def test_constant_roots(shop):
    made = shop.compile(source("frames/constants.ll"), optimise=False)
    texts = {root.text for root in roots_of(made)}
    assert {"Constant 0", "Constant 16", "ConstantIndex #0 (4294967296)"} <= texts
    assert shop.stress(shop.link(made)).roots == 2


@where(lambda config: config.llvm >= 19)  # llc 16 crashes on them.
def test_undefined_roots(shop):
    made = shop.compile(source("frames/undefined.ll"), optimise=False)
    assert "ConstantIndex #0 (4278124286)" in {root.text for root in roots_of(made)}
    assert shop.stress(shop.link(made)).roots == 1


def across(bridge):
    return source("frames/across_bridge.ll", BRIDGE=bridge)


ACROSS = 63213


@everywhere
def test_stack_objects(shop):
    made = shop.compile(source("in_object.ll") + across("through_object"), optimise=False)
    assert [root.kind for root in read_records(made)[0].roots] == ["Direct", "Direct"]
    assert shop.stress(shop.link(made), expected=ACROSS + 6000).objects == 2


@where(has_narrow_pointers)
@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
def test_narrow_roots(shop, config, flags):
    made = shop.compile(source("in_narrow.ll") + across("through_narrow"),
                        *flags * (config.level > 0), optimise=False)
    assert {root.size for root in read_records(made)[0].roots} == {4}
    assert shop.stress(shop.link(made), expected=ACROSS + 6002).narrow_roots == 1


def each_bridge(condition=lambda config: True):
    """The bridges are C, so with other releases of LLVM one stands for all."""
    return pytest.mark.parametrize("config, bridge", [
        (config, bridge) for config in filter(condition, CONFIGS + PORT_CONFIGS)
        for bridge in BRIDGES if bridge in bridges_of(config.target, with_refused=True)
        and (config.llvm == 19 or bridge == "through_saving_c")], ids=str)


def cross(shop, made, bridge):
    refusal = REFUSED_BRIDGES.get(shop.target.build.name, {}).get(bridge)
    if refusal:
        shop.assert_refused(shop.link(made), *refusal)
    else:
        shop.stress(shop.link(made), expected=ACROSS)


@each_bridge()
def test_foreign_frames_between(shop, bridge):
    made = shop.compile(across(bridge))
    assert any(base != derived for base, derived in read_records(made)[-1].pairs)
    cross(shop, made, bridge)


@each_bridge(lambda config: config.level > 0)
def test_register_roots(shop, bridge):
    made = shop.compile(across(bridge), *REGISTER_ROOTS)
    assert {root.kind for root in read_records(made)[-1].roots} == {"Register"}
    cross(shop, made, bridge)


@with_register_roots
def test_a_root_passed_in_a_callee_saved_register(shop, config):
    if config.target == RISCV64:
        assert NO_CONVENTION in llc_refuses(shop, source("frames/swiftself.ll"))
        return
    made = shop.compile(source("frames/swiftself.ll"), *REGISTER_ROOTS)
    inner, outer = read_records(made)[:2]
    assert inner.roots[0].kind == outer.roots[0].kind == "Register"
    if config.llvm <= 17:
        assert_miscompiled(shop, made, 42)
    else:
        shop.stress(shop.link(made))


@everywhere
@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
def test_exceptions(shop, config, flags):
    made = shop.compile(source("frames/exceptions.ll"), *flags * (config.level > 0))
    assert b"gcc_except_tab" in made.read_bytes().lower()
    assert has_register_roots(made) == bool(flags and config.level)
    shop.stress(shop.link(made))


@everywhere
@pytest.mark.parametrize("flags", [(), REGISTER_ROOTS], ids=["slots", "registers"])
def test_trailing_noreturn_call(shop, config, flags):
    made = shop.compile(source("frames/noreturn.ll"), *flags * (config.level > 0))
    # LLVM puts a trap after it for Windows and macOS, and leaves RISC-V's offsets to the linker.
    if config.target.is_elf and config.target != RISCV64:
        assert read_records(made)[0].offset == shop.symbol_sizes(made)["leaves"]
    shop.stress(shop.link(made))


@everywhere
@pytest.mark.parametrize("convention, number", [("tailcc", 18), ("swifttailcc", 20), ("fastcc", 8)])
def test_callee_pops(shop, convention, number):
    text = source("frames/callee_pop.ll", CONVENTION=convention)
    if shop.target == RISCV64 and convention != "fastcc":
        assert NO_CONVENTION in llc_refuses(shop, text)
        return
    made = shop.compile(text, *["-tailcallopt"] * (convention == "fastcc"), optimise=False)
    assert any(record.convention == number and record.roots for record in read_records(made))
    shop.stress(shop.link(made))


@everywhere
@pytest.mark.parametrize("name", ["growing_tail_call", "tail_reserve"])
def test_growing_tail_call(shop, config, name):
    text = source(f"frames/{name}.ll")
    if config.target == RISCV64 or config.target.is_windows and config.llvm < 22:
        assert re.search(f"{NO_CONVENTION}|tail call under win64",
                         llc_refuses(shop, text, optimise=False))
        return
    made = shop.compile(text, optimise=False)
    call = read_records(made)[-1]
    assert call.convention == 18 and call.roots[0].register == config.target.sp
    if loses_growing_arguments(config):
        assert_miscompiled(shop, made, 2111)
    elif (config.target, config.frame_pointer, name) == (X86_64, True, "tail_reserve") and (
            config.llvm == 16):
        shop.assert_refused(shop.link(made), "SM_ERR_NO_UNWIND", "tail call", "LLVM 17")
    else:
        shop.stress(shop.link(made), expected=2111)


@on_aarch64
@pytest.mark.parametrize("key", ["a_key", "b_key"])
def test_signed_return_addresses(shop, key):
    signing = f'uwtable "sign-return-address"="all" "sign-return-address-key"="{key}"'
    made = shop.compile(across("through_raise"), attributes=signing)
    assert f"paci{key[0]}sp" in shop.disassemble(made)
    shop.stress(shop.link(made), expected=ACROSS)


@on_aarch64
def test_scalable_frame_with_a_frame_pointer(shop, config):
    shop = shop.for_config(config.but(frame_pointer=True))
    made = shop.compile(source("frames/scalable.ll", CONVENTION="ccc"), "-mattr=+sve")
    assert re.search(r"addvl\tsp", shop.disassemble(made))
    shop.stress(shop.link(made))


@where(lambda config: config.target == RISCV64)
def test_risc_v_vector_objects(shop, config):
    made = shop.compile(source("frames/scalable.ll", CONVENTION="ccc"), "-mattr=+v")
    assert re.search("vlenb|vsetvli", shop.disassemble(made))
    if config.frame_pointer:
        shop.stress(shop.link(made))
    else:
        shop.assert_refused(shop.link(made), "SM_ERR_UNSUPPORTED", "RISC-V vector objects")


@everywhere
def test_variadic_frames(shop):
    """On RISC-V the spilled arguments lie between the frame pointer and the CFA."""
    shop.stress(shop.link(shop.compile(source("frames/variadic.ll"), optimise=False)))


@where(lambda config: config.target == X86_64)
def test_vouched_stack_sizes(shop):
    made = shop.compile(source("frames/stack_arguments.ll"), "-no-x86-call-frame-opt",
                        optimise=False, attributes="nounwind")
    assert b".eh_frame" not in made.read_bytes()
    shop.stress(shop.link(made), flags=["SM_INDEX_TRUST_STACK_SIZES"])
