"""The pass through every linker, under LTO, as a call, and in ORC."""

import pytest
from linking import LINKERS, MATRIX, RUN_PLUGIN, chain
from toolchain import (BUILD, PROGRAMS, REGISTER_ROOTS, RELEASES, ROOT, Config, header_constant,
                       llvm_headers, plugin, read_modes, run, source, tool)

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
    lone = shop.compile('define i64 @run() gc "statepoint-example" { ret i64 5 }')
    program = shop.link(lone, *shop.linker(linker), "-Wl,--gc-sections")
    assert read_modes(shop.run(program).stdout)["stepper"].result == 5
    objects, expected = chain(shop, 1)
    other = shop.compile('define i64 @other() gc "statepoint-example" { ret i64 5 }')
    shop.also_ships = True
    shop.stress(shop.link(other, *objects, *shop.linker(linker), "-Wl,--gc-sections"),
                expected=expected)


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_dead_function_is_dropped_once_compacted(shop, linker):
    made = shop.compile(source("pass/closure.ll") + """
        define hidden void @dead() gc "statepoint-example" { call void @gc_collect() ret void }""")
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
    run(tool("clang-19"), "-O2", "-fPIC", "-ffunction-sections", "-c", PROGRAMS / "pass/twin.c",
        "-o", twin)
    made = shop.compile(source("pass/twin.ll"), *REGISTER_ROOTS)
    assert shop.symbol_sizes(made)["pass_object"] == shop.symbol_sizes(twin)["pass_number"]
    shop.stress(shop.link(made, twin, *shop.linker(linker), "-Wl,--icf=all"), expected=42)


@each_release
@pytest.mark.parametrize("kind", ["full", "thin"])
@pytest.mark.parametrize("where", ["compile and link", "link"])
@pytest.mark.parametrize("name, expected", [("allocas", 321), ("landing_pad", 54213)])
def test_lto(shop, config, kind, where, name, expected):
    clang = [tool(f"clang-{config.llvm}"), "-O2", "-fPIC", f"-flto={kind}", "-Wno-override-module"]
    main, managed, program = (shop.new_path(suffix) for suffix in (".o", ".o", ".exe"))
    run(*clang, f"-I{ROOT}/include", f"-I{ROOT}/tests", f"-I{PROGRAMS}", "-c",
        PROGRAMS / "pass/inlining_main.c", "-o", main)
    written = shop.write_ir(source(f"pass/{name}.ll").replace("@run() #0", "@run()"))
    first = ["-Xclang", "-disable-llvm-passes"] if where == "link" else [
        f"-fpass-plugin={plugin(config.llvm)}"]
    run(*clang, *first, "-c", written, "-o", managed)
    run(*clang, f"-fuse-ld=lld-{config.llvm}", f"-Wl,--load-pass-plugin={plugin(config.llvm)}",
        "-pie", "-Wl,--gc-sections", main, managed, shop.compile_c("exceptions.cc"), "-lstdc++",
        *shop.runtime(), "-o", program)
    run(BUILD / "smdump", "--check", program)
    shop.stress(program, expected=expected)


def link_host(shop, name, *inputs):
    """Each is built once, as LLVM's headers are slow."""
    release = shop.config.llvm
    plugin(release)
    llvm_config = tool(f"llvm-config-{release}")
    made = shop.cache / f"{name}-{release}"
    if not made.exists():
        compiled = shop.compile_c(f"pass/{name}", "-O0", "-isystem", llvm_headers(release))
        run("g++", "-rdynamic", compiled, *inputs,
            f"-L{BUILD}/pass", f"-lstackmap-llvm-{release}", shop.target.library("so"),
            *run(llvm_config, "--ldflags", "--libs").stdout.split(),
            f"-Wl,--disable-new-dtags,-rpath,{BUILD}/pass:{BUILD}/.libs", "-o", made)
    return made


INTERIOR = """
    define void @wrong(%gc %p) gc "statepoint-example" {
      %inside = getelementptr i64, %gc %p, i64 1
      call void @gc_collect() [ "deopt"(%gc %inside) ]
      ret void
    }"""


@each_release
def test_the_pass_as_a_call(shop):
    front_end, made = link_host(shop, "front_end.c"), shop.new_path(".o")
    for passes in ([], ["default<O2>"], ["function(sroa,instcombine,gvn)"]):
        run(front_end, shop.write_ir(source("pass/allocas.ll")), made, *passes)
        shop.stress(shop.link(made, "-Wl,--gc-sections,-z,text"), expected=321)

    for text, passes, status, words in [
        (INTERIOR, [], "SM_ERR_UNSUPPORTED", "in function wrong: an interior pointer"),
        (INTERIOR.replace("@wrong", r'@"a\0A\1B"'), [], "SM_ERR_UNSUPPORTED", "function a ?: "),
        ("", ["no-such-pass"], "SM_ERR_ARGUMENT", "no-such-pass"),
        ("define void @f() { %a = add i64 %a, 1 ret void }", [], "SM_ERR_MALFORMED", "not valid"),
    ]:
        output = run(front_end, shop.write_ir(text), made, *passes, check=False).stdout
        assert output.startswith(f"refused {header_constant(status)}: ") and words in output


UNCLASSIFIED = source("pass/closure.ll").replace(
    "@gc_collect()", '@gc_collect() "statepoint-id"="7"')
USED = '@llvm.used = appending global [1 x ptr] [ptr @run], section "llvm.metadata"'


def in_orc(shop, linker, mode, *texts, threads=0):
    host = link_host(shop, "orc_host.cc", shop.compile_c("../support/collector.c"),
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
        # With threads, the host may exit before ORC has printed the cause.
        assert done.returncode == 1 and (threads or "wrong: an interior" in done.stderr)

        done = in_jit(linker, threads, UNCLASSIFIED)
        assert done.returncode and (threads or "record 7 has the shape" in done.stderr)


INLINE = """
    $get = comdat any
    define linkonce_odr i64 @get(%gc %box) comdat gc "statepoint-example" {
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
        define i64 @{name}(%gc) gc "statepoint-example" {{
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
def test_a_transform_in_place_of_the_pass_is_refused(shop, linker):
    done = in_orc(shop, linker, "displaced", source("pass/closure.ll"))
    assert done.returncode > 0 and "IR transform was replaced" in done.stderr, done


@each_release
def test_the_default_jit_outlives_a_refusal(shop):
    done = in_orc(shop, "default", "eager", UNCLASSIFIED)
    assert done.returncode > 0 and "record 7 has the shape" in done.stderr, done
