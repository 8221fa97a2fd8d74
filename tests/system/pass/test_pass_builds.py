"""The pass through every linker, under LTO, as a call, and in ORC."""

import pytest
from linking import LINKERS, MATRIX, RUN_PLUGIN, chain
from llvm_hosts import link_host
from toolchain import (BUILD, PROGRAMS, REGISTER_ROOTS, RELEASES, ROOT, Config, for_llvms_rewrite,
                       header_constant, plugin, read_modes, read_records, run, source, tool)

each_release = pytest.mark.parametrize(
    "config", [Config(llvm=llvm, by_pass=True) for llvm in RELEASES], ids=str)
each_linker = pytest.mark.parametrize("config, linker", [
    *((Config(llvm=llvm, by_pass=True), "jitlink") for llvm in RELEASES),
    (Config(by_pass=True), "rtdyld")], ids=str)


@pytest.fixture
def config():
    return Config(by_pass=True)


@pytest.mark.parametrize("config, linker, mode", MATRIX)
def test_no_smprep_is_needed(shop, config, linker, mode):
    shop = shop.for_config(config.but(by_pass=True))
    objects, expected = chain(shop, 2)
    flags = [*shop.linker(linker), mode, "-Wl,--gc-sections,-z,text"]
    if mode == "-shared":
        objects = [shop.compile(source("linking/plugin.ll", SIZE=40))]
        expected = 40
        library = shop.link_alone(*objects, *flags)
        program = shop.link(shop.compile(RUN_PLUGIN), library, "-rdynamic")
    else:
        library = program = shop.link(*objects, *flags, quiet=False)
        shop.also_ships = True
    run(BUILD / "smdump", "--check", library, *objects)
    assert shop.stress(program, expected=expected).roots > 0


@pytest.mark.parametrize("linker", LINKERS)
def test_a_module_without_any_record(shop, linker):
    lone = shop.compile('define i64 @run() gc "stackmap" { ret i64 5 }')
    program = shop.link(lone, *shop.linker(linker), "-Wl,--gc-sections")
    assert read_modes(shop.run(program).stdout)["stepper"].result == 5
    objects, expected = chain(shop, 1)
    other = shop.compile('define i64 @other() gc "stackmap" { ret i64 5 }')
    shop.also_ships = True
    shop.stress(shop.link(other, *objects, *shop.linker(linker), "-Wl,--gc-sections"),
                expected=expected)


def test_a_module_whose_calls_are_all_leaves_has_a_map(shop):
    made = shop.compile("""
        define internal i64 @five() noinline gc "stackmap" { ret i64 5 }
        define i64 @run() gc "stackmap" { %five = call i64 @five() ret i64 %five }""")
    program = shop.link(made, "-Wl,--gc-sections")
    assert not read_records(made)
    for linked in (program, shop.ship(program)):
        run(BUILD / "smdump", "--check", linked)
        output = shop.run(linked, flags=["SM_INDEX_REQUIRE_MAP"]).stdout
        assert read_modes(output)["stepper"].result == 5


@pytest.mark.parametrize("linker", LINKERS)
def test_copies_of_an_inline_function_may_differ(shop, config, linker):
    first = shop.compile(calling("run", "get", INLINE.replace("comdat gc", "noinline comdat gc")))
    second = shop.for_config(config.but(level=0)).compile(calling("other", "get", INLINE))
    for order in ([first, second], [second, first]):
        shop.stress(shop.link(*order, *shop.linker(linker)), expected=42)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_dead_function_is_dropped_once_compacted(shop, linker):
    made = shop.compile(source("pass/closure.ll") + """
        define hidden void @dead() gc "stackmap" { call void @gc_collect() ret void }""")
    shipped = shop.link_compacted(shop.link(made, *shop.linker(linker), "-Wl,--gc-sections"))
    assert " dead\n" not in run("nm", shipped).stdout
    shop.stress(shop.index(shipped), expected=42)


def test_a_map_that_is_gone_is_refused(shop):
    program = shop.link(shop.compile(source("pass/closure.ll")))
    shop.assert_refused(program, "SM_ERR_NO_RECORD", "never added", flags=["SM_INDEX_NO_FILES"])
    run("objcopy", "--rename-section", ".llvm_stackmaps=.lost", program)
    shop.assert_refused(program, "SM_ERR_NO_RECORD", "removed from the file")


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_c_is_not_folded_into_managed_code(shop, linker):
    twin = shop.new_path(".o")
    run(tool("clang-19"), "-O2", "-fPIC", "-ffunction-sections", "-fno-omit-frame-pointer", "-c",
        PROGRAMS / "pass/twin.c", "-o", twin)
    made = shop.compile(source("pass/twin.ll"), *REGISTER_ROOTS)
    assert shop.symbol_sizes(made)["pass_object"] == shop.symbol_sizes(twin)["pass_number"]
    shop.stress(shop.link(made, twin, *shop.linker(linker), "-Wl,--icf=all"), expected=42)


def clang_for_lto(shop, kind, *arguments, suffix=".o", **options):
    made = shop.new_path(suffix)
    done = run(tool(f"clang-{shop.config.llvm}"), "-O2", "-fPIC", f"-flto={kind}",
               "-Wno-override-module", *arguments, "-o", made, **options)
    return made if done.returncode == 0 else done.stderr


def compile_for_lto(shop, kind, text, *flags):
    written = shop.write_ir(text.replace("@run() #0", "@run()"))
    return clang_for_lto(shop, kind, *flags, "-c", written)


def link_with_lto(shop, kind, *inputs, with_plugin=True, **options):
    llvm = shop.config.llvm
    main = clang_for_lto(shop, kind, f"-I{ROOT}/include", f"-I{ROOT}/tests", f"-I{PROGRAMS}", "-c",
                         PROGRAMS / "pass/inlining_main.c")
    return clang_for_lto(
        shop, kind, f"-fuse-ld=lld-{llvm}",
        *[f"-Wl,--load-pass-plugin={plugin(llvm)}"] * with_plugin,
        "-pie", "-Wl,--gc-sections", "-fno-crash-diagnostics", main, *inputs,
        shop.compile_c("exceptions.cc"), "-lstdc++", *shop.runtime(), suffix=".exe", **options)


each_kind = pytest.mark.parametrize("kind", ["full", "thin"])


@each_release
@each_kind
@pytest.mark.parametrize("first, name, expected", [
    (first, name, expected) for first in ("-O2", "-O0", "no pass")
    for name, expected in [("allocas", 321), ("landing_pad", 54213), ("polls", 42)]
    # The link drops a poll that nothing calls yet.
    if (first, name) != ("no pass", "polls")])
def test_lto(shop, config, kind, first, name, expected):
    flags = (["-Xclang", "-disable-llvm-passes"] if first == "no pass"
             else [first, f"-fpass-plugin={plugin(config.llvm)}"])
    made = compile_for_lto(shop, kind, source(f"pass/{name}.ll"), *flags)
    program = link_with_lto(shop, kind, made)
    run(BUILD / "smdump", "--check", program)
    shop.stress(program, expected=expected)


@each_release
@each_kind
@pytest.mark.parametrize("callee_level", ["-O0", "-O2"])
def test_lto_inlines_across_modules_unless_one_is_finished(shop, config, kind, callee_level):
    with_plugin = f"-fpass-plugin={plugin(config.llvm)}"
    defining = INLINE.replace("linkonce_odr", "").replace("comdat gc", "gc")
    declaring = calling("run", "get", "declare i64 @get(%gc)")
    callee = compile_for_lto(shop, kind, defining, with_plugin, callee_level)
    caller = compile_for_lto(shop, kind, declaring, with_plugin)
    program = link_with_lto(shop, kind, caller, callee)
    assert ("<get>\n" in shop.disassemble(program)) == (callee_level == "-O0")
    shop.stress(program, expected=42)


@each_release
def test_a_link_that_does_not_finish_the_pass_fails(shop, config):
    made = compile_for_lto(shop, "thin", source("pass/closure.ll"),
                           f"-fpass-plugin={plugin(config.llvm)}")
    assert "unsupported GC: stackmap" in link_with_lto(shop, "thin", made, with_plugin=False,
                                                       check=False)
    at_level_0 = link_with_lto(shop, "thin", made, "-O0", check=False)
    if isinstance(at_level_0, str):
        assert "before the pass had finished it" in at_level_0
    else:
        shop.stress(at_level_0, expected=42)


INTERIOR = """
    define void @wrong(%gc %p) gc "stackmap" {
      %inside = getelementptr i64, %gc %p, i64 1
      store %gc %inside, %gc %p
      ret void
    }"""


@each_release
def test_the_pass_as_a_call(shop):
    front_end, made = link_host(shop, "pass/front_end.c"), shop.new_path(".o")
    for passes in ([], ["default<O2>"], ["function(sroa,instcombine,gvn)"], ["", "default<O3>"]):
        run(front_end, shop.write_ir(source("pass/allocas.ll")), made, *passes)
        shop.stress(shop.link(made, "-Wl,--gc-sections,-z,text"), expected=321)

    for text, passes, status, words in [
        (INTERIOR, [], "SM_ERR_UNSUPPORTED", "in function wrong: an interior pointer"),
        (INTERIOR.replace("@wrong", r'@"a\0A\1B"'), [], "SM_ERR_UNSUPPORTED", "function a ?: "),
        (INTERIOR, ["", "default<O2>"], "SM_ERR_UNSUPPORTED", "wrong: an interior pointer"),
        ('define void @f() gc "mine" { ret void }', [], "SM_ERR_UNSUPPORTED", "no collector named"),
        ("", ["no-such-pass"], "SM_ERR_ARGUMENT", "no-such-pass"),
        ("define void @f() { %a = add i64 %a, 1 ret void }", [], "SM_ERR_MALFORMED", "not valid"),
    ]:
        output = run(front_end, shop.write_ir(text), made, *passes, check=False).stdout
        assert output.startswith(f"refused {header_constant(status)}: ") and words in output


UNCLASSIFIED = source("pass/closure.ll").replace(
    "@gc_collect()", '@gc_collect() "statepoint-id"="7"')
USED = '@llvm.used = appending global [1 x ptr] [ptr @run], section "llvm.metadata"'


def in_orc(shop, linker, mode, *texts, threads=0):
    host = link_host(shop, "pass/orc_host.cc", shop.compile_c("../support/collector.c"),
                     shop.compile_c("bridges.c"))
    return run(host, linker, threads, mode, *map(shop.write_ir, texts), check=False)


@each_release
def test_orc(shop):
    def in_jit(linker, threads, text):
        return in_orc(shop, linker, "trackers", text, threads=threads)

    for linker, threads in [("jitlink", 0), ("jitlink", 2), ("rtdyld", 0)]:
        for name, result in [("allocas", 321), ("large_result", 42), ("polls", 42)]:
            done = in_jit(linker, threads, source(f"pass/{name}.ll"))
            assert done.stdout == (f"result {result}\ntransferred 1\nremoved 1 0\n"
                                   f"result {result}\ndisposed 0\n"), done
        refusal = in_jit(linker, threads, source("pass/no_record.ll") + USED).stdout
        assert refusal.startswith(f"refused {header_constant('SM_ERR_NO_RECORD')}: ")
        done = in_jit(linker, threads, source("pass/closure.ll") + INTERIOR)
        assert done.returncode == 1 and "wrong: an interior" in done.stderr, done

        done = in_jit(linker, threads, UNCLASSIFIED)
        assert done.returncode and "record 7 has the shape" in done.stderr, done


INLINE = """
    $get = comdat any
    define linkonce_odr i64 @get(%gc %box) comdat gc "stackmap" {
      call void @gc_collect()
      %number = load i64, %gc %box
      ret i64 %number
    }"""

CALLS_BACK = """
    declare i64 @get(%gc)
    define i64 @helper(%gc %box) nounwind "disable-tail-calls"="true" {
      %number = call i64 @get(%gc %box)
      ret i64 %number
    }"""


def calling(name, callee, before=""):
    """A function that gives 21 more than its callee does."""
    return f"""{before}
        define i64 @{name}(%gc) gc "stackmap" {{
          %box = call %gc @box(i64 21)
          %first = call i64 @{callee}(%gc %box)
          %second = load i64, %gc %box
          %sum = add i64 %first, %second
          ret i64 %sum
        }}"""


# By what each is about: the host's mode, and modules whose @run gives 42.
IN_ORC = {
    "lazy compilation": ("lazy", source("pass/large_result.ll")),
    "no optimisation": ("unoptimised", source("pass/plain_locals.ll")),
    "a module of helpers": ("eager", CALLS_BACK, INLINE,
                            calling("run", "helper", "declare i64 @helper(%gc)")),
    "an inline function": ("eager", calling("run", "get", INLINE), calling("other", "get", INLINE)),
    "a lazy inline function": ("lazy", calling("run", "get", INLINE)),
    "lazy polls": ("lazy", source("pass/polls.ll")),
}


@each_linker
@pytest.mark.parametrize("case", IN_ORC)
def test_a_way_to_use_orc(shop, linker, case):
    done = in_orc(shop, linker, *IN_ORC[case])
    assert done.stdout == "result 42\ndisposed 0\n", done


@each_linker
def test_globals_come_and_go_with_their_modules(shop, linker):
    done = in_orc(shop, linker, "globals", "@table = global [3 x %gc] zeroinitializer", """
        @table = external global [3 x %gc]
        @own = internal global %gc null
        define void @run() gc "stackmap" {
          %first = load %gc, ptr @table
          store %gc %first, ptr @own
          ret void
        }""")
    assert done.stdout == "globals 4\nglobals 3\nglobals 0\n", done


@each_linker
def test_a_transform_in_place_of_the_pass_is_refused(shop, linker):
    for text, words in [(source("pass/closure.ll"), "before the pass had finished it"),
                        (for_llvms_rewrite(PROGRAMS / "pass/closure.ll"), "was replaced")]:
        done = in_orc(shop, linker, "displaced", text)
        assert done.returncode > 0 and words in done.stderr, done


@each_release
def test_the_default_jit_outlives_a_refusal(shop):
    done = in_orc(shop, "default", "eager", UNCLASSIFIED)
    assert done.returncode > 0 and "record 7 has the shape" in done.stderr, done
