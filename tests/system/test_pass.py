"""Programs that clang and the plug-in alone must build rightly, and what the pass refuses."""

import re

import pytest
from toolchain import (AARCH64, BUILD, PASS_CONFIGS, REGISTER_ROOTS, RELEASES, ROOT, X86_64, Config,
                       plugin, read_records, run, source, tool)

everywhere = pytest.mark.parametrize("config", PASS_CONFIGS, ids=str)
optimised = pytest.mark.parametrize("config", [c for c in PASS_CONFIGS if c.level], ids=str)
unoptimised_aarch64 = pytest.mark.parametrize(
    "config", [Config(AARCH64, llvm, 0, by_pass=True) for llvm in RELEASES], ids=str)

ACROSS = 63213
RESULTS = {
    "pass/allocas": 321, "pass/by_value": 42, "pass/casts": 42, "pass/closure": 42,
    "pass/copied_as_bytes": 42, "pass/deep_writer": 42, "pass/landing_pad": 54213,
    "pass/large_result": 42, "pass/polls": 42, "pass/struct_values": 2003, "pass/tail_loop": 42,
    "pass/exchanged": 42, "pass/fresh_casts": 42, "pass/plain_locals": 42, "pass/struct_copy": 42,
    "pass/undefined_field": 42,
    "frames/constants": 2**32 + 7316, "frames/derived": 53213, "frames/dynamic": 4321,
    "frames/exceptions": 5430, "frames/huge_frame": 502, "frames/noreturn": 870,
    "frames/stack_arguments": 2130, "frames/swiftself": 42, "frames/undefined": 42,
    "frames/vectors": 22210, "refused/direct_qsort": 1,
}

# What a program's map must show, if that is more than a root.
FEATURES = {
    **dict.fromkeys(["allocas", "copied_as_bytes", "deep_writer", "landing_pad"], "run root"),
    **dict.fromkeys(["struct_values", "large_result", "exceptions"], "two-roots"),
    "by_value": "run", "polls": "run", "plain_locals": "root no-run", "tail_loop": "root cc18",
    "fresh_casts": "derived", "derived": "derived", "vectors": "vector derived",
    "constants": "constant", "dynamic": "dynamic", "huge_frame": "huge", "swiftself": "root cc16",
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
            "constant": any(base not in moving for base, _ in record.pairs),
            "vector": any(root.size > 8 for root in record.roots),
            "dynamic": moving and record.stack_size == 2**64 - 1,
            "huge": moving and 2**21 < record.stack_size < 2**32,
        }.items() if is_there}
    return found


@pytest.fixture(autouse=True)
def from_a_prebuilt_index_too(shop, config):
    shop.also_ships = config.llvm == 19


def stress(shop, text, expected, *flags, **options):
    return shop.stress(shop.link(shop.compile(text, *flags, **options), cxx=True),
                       expected=expected)


def complaints(shop, text, *flags):
    """By debugify's numbering, each instruction of the text is one line."""
    numbered = shop.new_path(".ll")
    run(tool(f"opt-{shop.config.llvm}"), "-S", "-passes=debugify", "-debugify-level=locations",
        shop.write_ir(text), "-o", numbered)
    done = shop.clang(*flags, "-c", numbered, "-o", shop.folder / "refused.o", check=False)
    assert done.returncode == 1 and not (shop.folder / "refused.o").exists(), done.stderr
    return done.stderr


@everywhere
@pytest.mark.parametrize("name", RESULTS)
def test_a_program(shop, name):
    made = shop.compile(source(f"{name}.ll"), attributes="nounwind" * ("qsort" in name))
    if (shop.target, shop.config.llvm) == (X86_64, 19):
        assert {*FEATURES.get(name.split("/")[1], "root").split()} <= features(made)
    shop.stress(shop.link(made, cxx=True), expected=RESULTS[name])


@pytest.mark.parametrize("config", [Config(level=0, by_pass=True)], ids=str)
def test_an_undefined_pointer_from_a_module_without_managed_code(shop):
    helper = shop.compile("define %gc @nothing() { ret %gc undef }")
    made = shop.compile("""
        declare %gc @nothing()
        define i64 @run() #0 gc "statepoint-example" {
          call %gc @box(i64 1)
          %pointer = call %gc @nothing()
          call void @gc_collect()
          %address = ptrtoint %gc %pointer to i64
          ret i64 %address
        }""")
    shop.stress(shop.link(made, helper), expected=0)


@optimised
def test_code_that_needs_no_repair_gets_the_same_instructions(shop, config):
    llvm, triple = config.llvm, f"-mtriple={config.target.name}-linux-gnu"

    def instructions(*passes):
        bitcode = shop.new_path(".bc")
        run(tool(f"opt-{llvm}"), triple, *passes, ROOT / "examples/binary_trees.ll", "-o", bitcode)
        text = run(tool(f"llc-{llvm}"), "-O2", "-relocation-model=pic", bitcode, "-o", "-").stdout
        return re.findall(r"^\t[a-z].*", text, re.MULTILINE)

    by_pass = instructions(f"-load-pass-plugin={plugin(llvm)}", "-passes=default<O2>")
    assert len(by_pass) > 50
    assert by_pass == instructions("-passes=default<O2>,rewrite-statepoints-for-gc")


@pytest.mark.parametrize("config", [c for c in PASS_CONFIGS if c.target == X86_64], ids=str)
def test_va_arg(shop):
    """LLVM has that instruction for AArch64 only on Apple's systems."""
    stress(shop, source("pass/variadic.ll"), 42)


@optimised
@pytest.mark.parametrize("name", ["pass/landing_pad", "pass/struct_values", "frames/swiftself"])
def test_register_roots(shop, name):
    made = shop.compile(source(f"{name}.ll"), *REGISTER_ROOTS)
    assert any(root.kind == "Register" for record in read_records(made) for root in record.roots)
    shop.stress(shop.link(made, cxx=True), expected=RESULTS[name])


@everywhere
@pytest.mark.parametrize("bridge", ["through_saving_c", "through_qsort", "through_raise",
                                    "through_object"])
def test_frames_between(shop, config, bridge):
    """The optimiser takes stack objects out of "gc-live", and their slots are then plain roots."""
    is_object = bridge == "through_object"
    text = source("in_object.ll") * is_object + source("frames/across_bridge.ll", BRIDGE=bridge)
    assert stress(shop, text, ACROSS + 6000 * is_object).objects == (
        2 if is_object and not config.level else 0)


@everywhere
@pytest.mark.parametrize("name, expected", [("callee_pop", 4111), ("growing_tail_call", 2111)])
def test_stack_arguments_of_tail_calls(shop, config, name, expected):
    text = source(f"frames/{name}.ll", CONVENTION="tailcc").replace('"frame-pointer"="all"', "")
    if (config.target, config.level, name) == (AARCH64, 0, "callee_pop"):
        assert "without optimisation, LLVM miscompiles" in complaints(shop, text)
    elif (config.target, config.llvm, name) == (X86_64, 22, "growing_tail_call"):
        assert "LLVM 22 loses the stack arguments" in complaints(shop, text)
    else:
        stress(shop, text, expected)


@pytest.mark.parametrize("config", [c for c in PASS_CONFIGS if c.target == AARCH64], ids=str)
def test_what_aarch64_needs(shop):
    stress(shop, source("frames/scalable.ll", CONVENTION="ccc"), 16, "-mattr=+sve")
    stress(shop, source("conventions/outlined.ll"), 230)


@pytest.mark.parametrize(
    "config", [c for c in PASS_CONFIGS if c.target == AARCH64 and c.level], ids=str)
def test_a_scalable_vector_of_gc_pointers(shop, config):
    made = shop.compile(source("pass/scalable_fill.ll"), "-mattr=+sve")
    assert re.search(r"\bst\w+\s+(\{ )?z\d", shop.disassemble(made))
    shop.stress(shop.link(made), expected=42)
    gather = shop.write_ir(in_run("""
        %offsets = load <vscale x 2 x i64>, %gc %p
        %addresses = getelementptr i8, %gc %p, <vscale x 2 x i64> %offsets
        store <vscale x 2 x %gc> %addresses, %gc %p
        call void @gc_collect()"""))
    run(tool(f"opt-{config.llvm}"), f"-load-pass-plugin={plugin(config.llvm)}", "-passes=stackmap",
        "-disable-output", gather)
    assert re.search(r":2:\d+: .*a scalable vector of GC pointers", complaints(shop, in_run("""
        %many = load volatile <vscale x 2 x %gc>, %gc %p
        call void @gc_collect()
        store volatile <vscale x 2 x %gc> %many, %gc %p""")))


@unoptimised_aarch64
def test_a_returned_argument(shop):
    stress(shop, source("pass/returned.ll"), 42)


@unoptimised_aarch64
def test_an_aligned_stack_argument(shop):
    stress(shop, f"""
        define i64 @take({"i64, " * 9} [2 x %gc] alignstack(16) %pair) #0 {{
          %box = extractvalue [2 x %gc] %pair, 1
          %number = load i64, %gc %box
          ret i64 %number
        }}
        define i64 @run() #0 gc "statepoint-example" {{
          %box = call %gc @box(i64 42)
          %pair = insertvalue [2 x %gc] zeroinitializer, %gc %box, 1
          %number = call i64 @take({"i64 0, " * 9} [2 x %gc] alignstack(16) %pair)
          ret i64 %number
        }}""", 42)


@everywhere
@pytest.mark.parametrize("name, words", [("no_record", "noted this function as managed"),
                                         ("cold_part", "call that has no record")])
def test_a_call_without_a_record_is_refused(shop, config, name, words):
    made = shop.new_path(".o")
    shop.clang(*["-fsplit-machine-functions"] * (config.target == X86_64), "-c",
               shop.write_ir(source(f"pass/{name}.ll")), "-o", made)
    shop.managed.add(made)
    program = shop.link(made)
    for linked in (program, shop.ship(program)):
        shop.assert_refused(linked, "SM_ERR_NO_RECORD", words)


def in_run(body, before="", attributes=""):
    return (f'{before}\ndefine i64 @run(%gc %p, i64 %n) #0 {attributes} gc "statepoint-example" '
            f"{{\n{body}\nret i64 0\n}}")


ELEVEN = ", ".join(["i64 %n"] * 11)
TAIL_CALLEE = f"declare tailcc void @callee({', '.join(['i64'] * 11)})"

# By the words of the message: the line that it blames, and the program.
REFUSED = {
    "interior pointer is in a deopt bundle": (2, in_run("""
        %inside = getelementptr i64, %gc %p, i64 %n
        call void @gc_collect() [ "deopt"(%gc %inside) ]""")),
    "interior pointer is passed to keep": (5, in_run("""
        %field = getelementptr i64, %gc %p, i64 1
        call void @keep(%gc %field)""", """
        define void @keep(%gc %field) #0 gc "statepoint-example" {
          call void @gc_collect()
          store volatile i64 0, %gc %field
          ret void
        }""")),
    "struct or array is in a deopt bundle": (1, in_run(
        'call void @gc_collect() [ "deopt"({ i64, %gc } zeroinitializer) ]')),
    "used as a pointer after a call at line 3": (1, in_run("""
        %address = ptrtoint %gc %p to i64
        %changed = xor i64 %address, %n
        call void @gc_collect()
        %back = inttoptr i64 %changed to %gc
        load volatile i64, %gc %back""")),
    "used as a pointer after a call at line 2": (1, in_run("""
        %plain = addrspacecast %gc %p to ptr
        call void @gc_collect()
        call void @escape(ptr %plain)""")),
    "whose type does not show it": (2, in_run("""
        %memory = alloca [2 x i64]
        store %gc %p, ptr %memory
        call void @escape(ptr %memory)""")),
    "kept in an alloca whose type": (4, in_run("""
        %memory = alloca [16 x i8]
        call void @escape(ptr %memory)
        call void @gc_collect()
        %filled = load %gc, ptr %memory
        load volatile i64, %gc %filled""")),
    "does not show it there": (4, in_run("""
        %plain = alloca [4 x i64]
        %typed = alloca { i64, %gc, i64 }
        call void @escape(ptr %plain)
        call void @llvm.memcpy.p0.p0.i64(ptr %typed, ptr %plain, i64 24, i1 false)
        call void @escape(ptr %typed)""",
                                         "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)")),
    "give it a field of its own": (3, in_run("""
        %memory = alloca %gc
        %number = load i64, ptr @counter
        store i64 %number, ptr %memory
        call void @escape(ptr %memory)""", "@counter = global i64 1")),
    "where an alloca's type has": (4, in_run("""
        %memory = alloca %gc
        %bits = load volatile i64, %gc %p
        call void @gc_collect()
        store i64 %bits, ptr %memory
        call void @escape(ptr %memory)""")),
    "made by inttoptr": (3, in_run("""
        %address = ptrtoint %gc %p to i64
        %further = add i64 %address, 32
        %inside = inttoptr i64 %further to %gc
        call void @gc_collect()
        load volatile i64, %gc %inside""")),
    "llvm.ptrmask is live across a call at line 3": (2, in_run("""
        %inside = getelementptr i8, %gc %p, i64 %n
        %aligned = call %gc @llvm.ptrmask.p1.i64(%gc %inside, i64 -8)
        call void @gc_collect()
        load volatile i64, %gc %aligned""", "declare %gc @llvm.ptrmask.p1.i64(%gc, i64)")),
    "swifterror argument": (2, in_run("""
        %error = alloca swifterror ptr
        call swiftcc void @may_fail(ptr swifterror %error)""",
                                      "declare swiftcc void @may_fail(ptr swifterror)")),
    "LLVM coroutine": (1, in_run("load volatile i64, %gc %p", attributes="presplitcoroutine")),
    "something else is stored": (2, in_run("""
        %memory = alloca %gc
        store i64 %n, ptr %memory
        call void @escape(ptr %memory)""")),
    "interior pointer is stored in an alloca": (3, in_run("""
        %memory = alloca %gc
        %inside = getelementptr i64, %gc %p, i64 %n
        store %gc %inside, ptr %memory
        call void @escape(ptr %memory)""")),
    "must have a fixed size": (1, in_run("""
        %memory = alloca %gc, i64 %n
        call void @escape(ptr %memory)""")),
    "of 1 to 4096 of them": (1, in_run("""
        %memory = alloca [4097 x %gc]
        call void @escape(ptr %memory)""")),
    "lie outside loops": (2, in_run("""
        br label %loop
      loop:
        %memory = alloca %gc
        call void @escape(ptr %memory)
        %more = load volatile i1, %gc %p
        br i1 %more, label %loop, label %done
      done:""")),
    "allocas hold over 4096": (3, in_run("""
        %a = alloca [4000 x %gc]
        %b = alloca [97 x %gc]
        call void @escape(ptr %a)
        call void @escape(ptr %b)""")),
    "variadic call with a result": (1, in_run("call i64 (...) @any(i64 1)",
                                              "declare i64 @any(...)")),
    "such as setjmp": (1, in_run("call i32 @twice()", "declare i32 @twice() returns_twice")),
    "over-aligned frame": (3, in_run("""
        %memory = alloca i8, align 64
        call void @escape(ptr %memory)
        call tailcc void @unknown()""", "declare tailcc void @unknown()")),
    "section of its own": (1, in_run("call void @gc_collect()", attributes='section "hot"')),
    "names no collector": (1, """
        define i64 @run(%gc %p) {
          call void @gc_collect()
          %v = load volatile i64, %gc %p
          ret i64 %v
        }"""),
    "give the function gc": (3, """
        define i64 @run(%gc %p) {
          %local = alloca %gc
          store %gc %p, ptr %local
          call void @gc_collect()
          %again = load %gc, ptr %local
          %v = load volatile i64, %gc %again
          ret i64 %v
        }"""),
}


@pytest.mark.parametrize("config", [c for c in PASS_CONFIGS if c.target == X86_64], ids=str)
@pytest.mark.parametrize("words", REFUSED)
def test_a_compile_error(shop, words):
    line, text = REFUSED[words]
    errors = complaints(shop, text)
    assert re.search(rf"\.ll:{line}:\d+: (error: )?in function run .*: stackmap: .*{words}", errors)


@pytest.mark.parametrize("triple", ["x86_64-w64-mingw32", "riscv64-linux-gnu"])
def test_another_target_is_a_compile_error(shop, triple):
    assert "the pass is for ELF on x86-64" in complaints(shop, in_run(""), f"--target={triple}")


@everywhere
def test_what_resembles_a_compile_error(shop):
    """A tag is no offset. Between calls, any function may hold any pointer."""
    stress(shop, """
        define void @set(%gc %field) #0 gc "statepoint-example" {
          store i64 0, %gc %field
          call void @gc_collect()
          ret void
        }
        define i64 @unmanaged() noinline {
          %local = alloca %gc
          %number = call i64 @opaque(i64 40)
          store %gc null, ptr %local
          %again = load %gc, ptr %local
          %zero = ptrtoint %gc %again to i64
          %sum = add i64 %number, %zero
          ret i64 %sum
        }
        define i64 @run() #0 gc "statepoint-example" {
          %box = call %gc @box(i64 2)
          %field = getelementptr i64, %gc %box, i64 1
          call void @set(%gc %field)
          %address = ptrtoint %gc %box to i64
          %tagged = add i64 %address, 1
          %untagged = and i64 %tagged, -8
          %same = inttoptr i64 %untagged to %gc
          %first = call i64 @unmanaged()
          call void @gc_collect()
          %second = load i64, %gc %same
          %sum = add i64 %first, %second
          ret i64 %sum
        }""", 42)


GROWS = f"""{TAIL_CALLEE}
    define tailcc void @grows(i64 %n) noinline {{
      musttail call tailcc void @callee({ELEVEN})
      ret void
    }}"""

# By the words of the message: the CPU, the releases, the program, and flags.
LLVM_BUGS = {
    "signs its return address": (AARCH64, [19, 22], f"""
        define tailcc void @run({', '.join(['i64'] * 11)}) "sign-return-address"="all"
            gc "statepoint-example" {{ call void @gc_collect() ret void }}""", []),
    "with register roots": (AARCH64, [19, 22],
                            in_run(f"call tailcc void @callee({ELEVEN})", TAIL_CALLEE),
                            ["-mllvm", REGISTER_ROOTS[0]]),
    "vector of GC pointers as an argument": (AARCH64, [19], in_run(
        "call void @take(<2 x %gc> zeroinitializer)", "declare void @take(<2 x %gc>)"), []),
    "crash after an exception": (X86_64, [19], f"""{GROWS}
        define void @run(i64 %n) gc "statepoint-example" personality ptr @__gxx_personality_v0 {{
          invoke tailcc void @grows(i64 %n) to label %done unwind label %pad
        pad:
          landingpad {{ ptr, i32 }} catch ptr null
          br label %done
        done:
          ret void
        }}""", []),
    "corrupts r12 to r15": (X86_64, [16, 19], f"""
        declare x86_regcallcc void @callee({', '.join(['i64'] * 11)})
        define x86_regcallcc void @run(i64 %n, {', '.join(['i64'] * 10)}) gc "statepoint-example" {{
          musttail call x86_regcallcc void @callee({ELEVEN})
          ret void
        }}""", []),
}


@pytest.mark.parametrize("config, words", [
    (config, words) for config in PASS_CONFIGS
    for words, (target, releases, *_) in LLVM_BUGS.items()
    if config.level and config.target == target and config.llvm in releases], ids=str)
def test_a_bug_of_llvm_is_a_compile_error(shop, words):
    *_, text, flags = LLVM_BUGS[words]
    assert re.search(f"in function run .*{words}", complaints(shop, text, *flags))


@everywhere
@pytest.mark.parametrize("name", [name for name in RESULTS if name.startswith("pass/")])
def test_in_opt_the_pass_leaves_valid_ir_and_runs_once(shop, config, name):
    def opt(passes):
        return run(tool(f"opt-{config.llvm}"), f"-mtriple={config.target.name}-linux-gnu", "-S",
                   f"-load-pass-plugin={plugin(config.llvm)}", f"-passes={passes}", written).stdout

    written = shop.write_ir(source(f"{name}.ll"))
    first = f"default<O{config.level}>"
    once = opt(first)
    assert "gc.statepoint" in once and "ni:1" not in once
    assert opt(f"{first},stackmap") == once


def test_deopt_values_leave_out_the_runs(shop):
    shop = shop.for_config(Config(by_pass=True))
    made = shop.compile("""
        declare void @read_deopt_value()
        define i64 @run() #0 gc "statepoint-example" {
          %memory = alloca [2 x { i64, %gc }]
          call void @escape(ptr %memory)
          call void @read_deopt_value() [ "deopt"(i64 77) ]
          ret i64 0
        }""")
    assert shop.run(shop.link(made, main="conventions/read_deopt.c")).stdout == "found\n77\n"
    listing = run(BUILD / "smdump", "--safepoints", made).stdout.split("(+0x")[-1]
    first, second = map(int, re.findall(r"root +\[rsp\+(\d+)\]", listing))
    assert second == first + 16 and re.findall(r"deopt +(.*)", listing) == ["#0 77"]
