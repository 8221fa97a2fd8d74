"""Programs that clang and the plug-in alone must build rightly."""

import os
import re

import pytest
from pass_cases import each, programs
from ports import REFUSED_BRIDGES, loses_growing_arguments
from toolchain import (AARCH64, BUILD, PASS_CONFIGS, PORT_PASS_CONFIGS, REGISTER_ROOTS, RISCV64,
                       ROOT, X86_64, Config, for_llvms_rewrite, read_records, run, source, tool)

ALL_CONFIGS = PASS_CONFIGS + PORT_PASS_CONFIGS
on_each_port_too = pytest.mark.parametrize("config", ALL_CONFIGS, ids=str)
everywhere = pytest.mark.parametrize("config", PASS_CONFIGS, ids=str)
optimised = pytest.mark.parametrize("config", [c for c in PASS_CONFIGS if c.level], ids=str)
on_aarch64 = pytest.mark.parametrize(
    "config", [c for c in PASS_CONFIGS if c.target == AARCH64], ids=str)

ACROSS = 63213

# Programs for LLVM's own rewrite: the result, and what the map must show.
WRITTEN_FOR_LLVM = {
    "frames/constants": (2**32 + 7316, "root"), "frames/derived": (53213, "two-roots"),
    "frames/dynamic": (4321, "dynamic"), "frames/exceptions": (5430, "run"),
    "frames/huge_frame": (502, "huge"), "frames/noreturn": (870, "root"),
    "frames/stack_arguments": (2130, "root"), "frames/swiftself": (42, "root cc16"),
    "frames/undefined": (42, "root"), "frames/vectors": (22210, "two-roots"),
    "refused/direct_qsort": (1, "root"),
}


def features(made):
    """A run is a deopt value that is an alloca's address, which LLVM calls Direct."""
    found = {"run" if "Direct" in run(tool("llvm-readobj-19"), "--stackmap", made).stdout
             else "no-run"}
    for record in read_records(made):
        moving = {base for base, _ in record.pairs if not base.kind.startswith("Constant")}
        found |= {feature for feature, is_there in {
            f"cc{record.convention}": True, "root": moving, "two-roots": len(moving) > 1,
            "derived": any(base != derived for base, derived in record.pairs),
            "dynamic": moving and record.stack_size == 2**64 - 1,
            "huge": moving and 2**21 < record.stack_size < 2**32,
        }.items() if is_there}
    return found


@pytest.fixture(autouse=True)
def from_a_prebuilt_index_too(shop, config):
    shop.also_ships = config.tries_prebuilt_index


def stress(shop, text, expected, *flags, **options):
    return shop.stress(shop.link(shop.compile(text, *flags, **options)), expected=expected)


def stress_and_look(shop, text, expected, shown, **options):
    made = shop.compile(text, **options)
    if (shop.target, shop.config.llvm) == (X86_64, 19):
        assert {*shown.split()} <= features(made)
    return shop.stress(shop.link(made), expected=expected)


@pytest.mark.smoke
@each(programs(), ALL_CONFIGS, are_slow=True)
def test_a_program(shop, case):
    counted = stress_and_look(shop, case.text, int(case.setting("RESULT")),
                              case.setting("SHOWS") or "root")
    assert case.setting("ROOTS") in ("", str(counted.roots))


PASSING = ["by_value", "large_result", "odd_results", "struct_values", "variadic_calls",
           "vector_arguments", "x87_result"]


@each([case for case in programs() if case.name in PASSING], [Config(by_pass=True),
                                                              *PORT_PASS_CONFIGS])
def test_each_way_of_passing_values_to_a_weak_function(shop, case):
    """Except in ELF, such a function gets a stub that hands them on."""
    weak = re.sub(r"^define (?!internal|.*@run\()", "define weak ", case.text, flags=re.MULTILINE)
    assert weak != case.text
    stress(shop, weak, int(case.setting("RESULT")))


@each(programs(), [config for config in PASS_CONFIGS if config.llvm == 19 and config.level],
      are_slow=True)
def test_a_program_with_every_root_in_a_home(shop, case):
    text = case.text.replace("!llvm.module.flags = !{", "!llvm.module.flags = !{!99, ")
    text += "!llvm.module.flags = !{!99}\n" * (text == case.text)
    stress(shop, text + '!99 = !{i32 1, !"stackmap.homes", i32 1}', int(case.setting("RESULT")))


@pytest.mark.parametrize("config, name", [
    (config, name) for config in ALL_CONFIGS for name in WRITTEN_FOR_LLVM
    if (config.target, name) != (RISCV64, "frames/swiftself")], ids=str)
def test_a_program_for_llvms_own_rewrite(shop, name):
    stress_and_look(shop, source(f"{name}.ll"), *WRITTEN_FOR_LLVM[name],
                    attributes="nounwind" * ("qsort" in name))


@pytest.mark.parametrize("config", [Config(level=0, by_pass=True)], ids=str)
def test_an_undefined_pointer_from_a_module_without_managed_code(shop):
    helper = shop.compile("define %gc @nothing() { ret %gc undef }")
    made = shop.compile("""
        declare %gc @nothing()
        define i64 @run() #0 gc "stackmap" {
          call %gc @box(i64 1)
          %pointer = call %gc @nothing()
          call void @gc_collect()
          %address = ptrtoint %gc %pointer to i64
          ret i64 %address
        }""")
    shop.stress(shop.link(made, helper), expected=0)


@on_each_port_too
def test_a_long_block_stays_cut_in_the_code_generator(shop, config):
    """Its time would be quadratic in the calls of one block.

    CodeGenPrepare joins blocks only once it has changed something, as it does by moving `%field`.
    """
    text = """define i64 @run() #0 gc "stackmap" {
        %box = call %gc @box(i64 42)
        %record = alloca [2 x i64]
        %field = getelementptr i64, ptr %record, i64 1
        store volatile i64 0, ptr %field
        """ + "call void @gc_collect()\n" * 130 + """
        store volatile i64 0, ptr %field
        %number = load i64, %gc %box
        call void @escape(ptr %record)
        ret i64 %number
        }"""
    stress(shop, text, 42)
    blocks = shop.clang("-S", "-o", os.devnull, "-mllvm", "-print-after=finalize-isel",
                        shop.write_ir(text)).stderr.split("\nbb.")
    assert 0 < max(block.count("STATEPOINT") for block in blocks) <= 64


@optimised
def test_there_are_fewer_records_and_roots_than_by_llvms_own_rewrite(shop, config):
    text = for_llvms_rewrite(ROOT / "examples/binary_trees.ll").replace(
        "declare ptr addrspace(1) @gc_alloc(i64, i64)", "")
    ours = read_records(shop.compile(text))
    theirs = read_records(shop.for_config(config.but(by_pass=False)).compile(text))
    assert 0 < len(ours) < len(theirs)
    assert 0 < sum(len(r.roots) for r in ours) < sum(len(r.roots) for r in theirs)


@optimised
@pytest.mark.parametrize("name, expected", [
    ("pass/landing_pad", 54213), ("pass/struct_values", 2003), ("frames/swiftself", 42)])
def test_register_roots(shop, name, expected):
    made = shop.compile(source(f"{name}.ll"), *REGISTER_ROOTS)
    assert any(root.kind == "Register" for record in read_records(made) for root in record.roots)
    shop.stress(shop.link(made), expected=expected)


@pytest.mark.parametrize("config, bridge", [
    (config, bridge) for config in ALL_CONFIGS
    for bridge in ["through_saving_c", "through_qsort", "through_raise", "through_object"]
    if bridge not in REFUSED_BRIDGES.get(config.target.build.name, {})], ids=str)
def test_frames_between(shop, bridge):
    is_object = bridge == "through_object"
    text = source("in_object.ll") * is_object + source("frames/across_bridge.ll", BRIDGE=bridge)
    assert stress(shop, text, ACROSS + 6000 * is_object).objects == 2 * is_object


@pytest.mark.parametrize("config, name, expected", [
    (config, name, expected) for config in ALL_CONFIGS if config.target != RISCV64
    for name, expected in [("callee_pop", 4111), ("growing_tail_call", 2111)]
    # The others are compile errors.
    if name == "callee_pop" or not loses_growing_arguments(config)], ids=str)
def test_stack_arguments_of_tail_calls(shop, name, expected):
    text = source(f"frames/{name}.ll", CONVENTION="tailcc").replace('"frame-pointer"="all"', "")
    stress(shop, text, expected)
    stress(shop, text, expected, *REGISTER_ROOTS)


@on_aarch64
def test_what_aarch64_needs(shop):
    for convention in ("ccc", "fastcc"):
        stress(shop, source("frames/scalable.ll", CONVENTION=convention), 16, "-mattr=+sve")
    stress(shop, source("conventions/outlined.ll"), 230)


@pytest.mark.parametrize("config, fields", [
    (c, fields) for c in PASS_CONFIGS if c.target == AARCH64 and c.level
    for fields in [1, *[2] * (c.llvm >= 19)]], ids=str)
def test_a_scalable_vector_of_gc_pointers(shop, fields):
    """LLVM 16 does not interleave such vectors."""
    made = shop.compile(source("pass/scalable_fill.ll", FIELDS=fields), "-mattr=+sve")
    assert re.search(r"\bst\w+\s+(\{ )?z\d", shop.disassemble(made))
    shop.stress(shop.link(made), expected=42)


@optimised
@pytest.mark.parametrize("model", ["", "(initialexec)", "(localexec)"])
def test_a_fiber_uses_the_thread_locals_of_the_thread_that_resumes_it(shop, model):
    made = shop.compile(source("pass/migrating_fiber.ll", MODEL=model))
    program = shop.link(made, main="pass/migrating_fiber.c")
    assert shop.run(program).stdout == "1 and 1\n"
    assert ("address_of" in shop.disassemble(made)) == (not model)


@everywhere
def test_a_managed_function_with_a_name_from_libc(shop):
    callee = shop.compile("""
        define i32 @remove(%gc %p) gc "stackmap" { call void @gc_collect() ret i32 0 }
        define i32 @putchar(i32 %c) gc "stackmap" { call void @gc_collect() ret i32 0 }""")
    caller = shop.compile("""
        declare i32 @remove(%gc)
        declare i32 @putchar(i32) gc "stackmap"
        define i64 @run() gc "stackmap" {
          %box = call %gc @box(i64 42)
          call i32 @remove(%gc %box)
          call i32 @putchar(i32 0)
          %n = load i64, %gc %box
          ret i64 %n
        }""")
    shop.stress(shop.link(caller, callee), expected=42)


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
@pytest.mark.parametrize("sanitizer, attribute", [("address", "sanitize_address"),
                                                  ("safe-stack", "safestack")])
@pytest.mark.parametrize("name, expected", [("allocas", 321), ("landing_pad", 54213)])
def test_a_sanitizer_leaves_roots_in_the_frame(shop, sanitizer, attribute, name, expected):
    made, program = shop.new_path(".o"), shop.new_path(".exe")
    shop.clang(f"-fsanitize={sanitizer}", "-c", shop.write_ir(source(f"pass/{name}.ll"), attribute),
               "-o", made)
    shop.clang(f"-fsanitize={sanitizer}", made, shop.compile_c("main.c"),
               shop.compile_c("exceptions.cc"), *shop.runtime(), "-lstdc++", "-o", program)
    shop.compare_modes(shop.run(program, env={"GC_NO_VERIFY": "1"}).stdout, expected)


@optimised
@pytest.mark.parametrize("option", ["-ir-outliner", "-hot-cold-split", "-enable-partial-inlining"])
def test_an_outliner_is_left_out(shop, option):
    stress(shop, source("pass/allocas.ll"), 321, option)


@on_aarch64
def test_an_aligned_stack_argument(shop):
    stress(shop, f"""
        define i64 @take({"i64, " * 9} [2 x %gc] alignstack(16) %pair) #0 {{
          %box = extractvalue [2 x %gc] %pair, 1
          %number = load i64, %gc %box
          ret i64 %number
        }}
        define i64 @run() #0 gc "stackmap" {{
          %box = call %gc @box(i64 42)
          %pair = insertvalue [2 x %gc] zeroinitializer, %gc %box, 1
          %number = call i64 @take({"i64 0, " * 9} [2 x %gc] alignstack(16) %pair)
          ret i64 %number
        }}""", 42)


@on_each_port_too
@pytest.mark.parametrize("name, words", [("no_record", "noted this function as managed"),
                                         ("cold_part", "call that has no record")])
def test_a_call_without_a_record_is_refused(shop, config, name, words):
    made = shop.new_path(".o")
    shop.clang(*["-fsplit-machine-functions"] * (config.target == X86_64), "-c",
               shop.write_ir(source(f"pass/{name}.ll")), "-o", made)
    shop.managed.add(made)
    program = shop.link(made)
    for linked in [program, *([shop.ship(program)] if config.target.is_elf else [])]:
        shop.assert_refused(linked, "SM_ERR_NO_RECORD", words)


def code_in(listing):
    """LLVM's parser resets its intrinsics' attributes, and numbers groups and metadata anew."""
    return re.sub(r"^attributes.*\n| #\d+| *[;!].*", "", listing, flags=re.MULTILINE).splitlines()


@each(programs(), [config for config in PASS_CONFIGS if config.llvm == 19])
def test_in_opt_the_pass_runs_once_and_satisfies_llvms_verifier(shop, config, case):
    written, first = shop.write_ir(case.text), f"default<O{config.level}>"
    once = shop.opt("-S", f"-passes={first},function(verify<safepoint-ir>)", written).stdout
    assert "gc.statepoint" in once and "ni:1" not in once
    assert code_in(shop.opt("-S", "-passes=stackmap", input=once).stdout) == code_in(once)


def test_deopt_values_leave_out_the_runs(shop):
    shop = shop.for_config(Config(by_pass=True))
    made = shop.compile("""
        declare void @read_deopt_value()
        define i64 @run() #0 gc "stackmap" {
          %memory = alloca [2 x { i64, %gc }]
          call void @escape(ptr %memory)
          call void @read_deopt_value() [ "deopt"(i64 77) ]
          ret i64 0
        }""")
    assert shop.run(shop.link(made, main="conventions/read_deopt.c")).stdout == "found\n77\n"
    listing = run(BUILD / "smdump", "--safepoints", made).stdout.split("(+0x")[-1]
    first, second = map(int, re.findall(r"root +\[rsp\+(\d+)\]", listing))
    assert second == first + 16 and re.findall(r"deopt +(.*)", listing) == ["#0 77"]


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
def test_a_damaged_chain_is_refused(shop):
    shop.assert_refused(shop.link(shop.compile(source("pass/damaged_chain.ll"))),
                        "SM_ERR_BAD_STACK", "list of its allocas")


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
def test_a_collection_in_a_call_that_returns_twice_is_refused(shop):
    shop.assert_refused(shop.link(shop.compile("""
        define i64 @run() #0 gc "stackmap" {
          %box = call %gc @box(i64 42)
          call void @gc_collect() returns_twice
          %number = load i64, %gc %box
          ret i64 %number
        }""")), "SM_ERR_NO_RECORD", "no record")
