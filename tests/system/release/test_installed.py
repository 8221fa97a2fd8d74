"""The library as users get it: installed from a tarball or a clone, or as two files."""

import re
import shutil

import pytest
import tutorial
from toolchain import (BUILD, EACH_PORT, EACH_TARGET, FULL, PROGRAMS, ROOT, STATIC_MUSL, Config,
                       for_llvms_rewrite, lacking, read_records, run, source, tool)


def unpack_tarball(folder):
    tarball = max(BUILD.glob("libstackmap-*.tar.gz"), key=lambda path: path.stat().st_mtime)
    run("tar", "-xf", tarball, "--strip-components=1", cwd=folder)


def clone(folder):
    if not (ROOT / ".git").exists():
        lacking("the git repository")
    run(tool("git"), "clone", ROOT.as_uri(), folder)
    run("autoreconf", "-i", cwd=folder)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def for_the_trees(recipe):
    return recipe.replace("program", "binary_trees").replace(
        "runtime.c", "binary_trees_main.c semispace.c")


class Installation:
    """`work` is a copy of the examples. The source is gone by the time that anything is built."""

    def __init__(self, folder, fetch, *options):
        sources, self.prefix, self.work = (folder / name for name in ("source", "prefix", "work"))
        sources.mkdir()
        fetch(sources)
        run("./configure", f"--prefix={self.prefix}", "CFLAGS=-O0", "CXXFLAGS=-O0", *options,
            cwd=sources)
        run("make", "-j2", "install", cwd=sources, timeout=600)
        run("./dev", "amalgamation", cwd=sources)
        shutil.copytree(sources / "examples", self.work)
        shutil.copytree(sources / "build/amalgamation", self.work / "two")
        shutil.rmtree(sources)

    def shell(self, script, **options):
        llvm = run(tool("llvm-config-19"), "--bindir").stdout.strip()
        done = run("sh", "-ec", f"PATH={self.prefix}/bin:{llvm}:/usr/bin:$PATH\n{script}",
                   cwd=self.work, env={"PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig",
                                       "CMAKE_PREFIX_PATH": str(self.prefix),
                                       "LD_LIBRARY_PATH": f"{self.prefix}/lib"}, **options)
        return done.stdout + done.stderr * bool(done.returncode)

    def write(self, name, text):
        (self.work / name).write_text(text)


def test_a_clone_without_llvm(tmp_path):
    installed = Installation(tmp_path, clone, "LLVM_CONFIG=no")
    shell = installed.shell
    installed.write("binary_trees.ll", for_llvms_rewrite(installed.work / "binary_trees.ll"))
    with_pass, plain = map(for_the_trees, blocks("docs/compiling.md", "sh")[:2])
    compiling = plain.replace("smprep binary_trees.o\n", "")
    recipe = compiling + with_pass[with_pass.index("smprep"):]
    static = recipe.replace("cc ", "cc -static ").replace("--libs", "--libs --static")
    for steps in (recipe, static, plain + re.search("^cc .*\n", recipe, re.MULTILINE)[0]):
        assert "(right)" in shell(f"{steps}./binary_trees\nsmdump --check binary_trees")
    (settings,) = re.findall(r"(?:add-auto-load.*\n)+", (ROOT / "docs/debugging.md").read_text())
    installed.write("gdbinit", settings.replace("/usr/local", str(installed.prefix)))
    assert " precise " in shell(f"{tool('gdb')} -batch -nx -ix gdbinit -ex 'break main' -ex run "
                                "-ex 'break sm_scan_with' -ex 'break sm_scan' -ex continue "
                                "-ex 'info gc-roots' binary_trees")
    assert shell("pkg-config --variable=smprep stackmap") == f"{installed.prefix}/bin/smprep\n"

    for linking, flags in [("", ""), ("-static", "--static")]:
        counted = shell(f"g++ {linking} {PROGRAMS}/count_records.cc "
                        f"$(pkg-config {flags} --cflags --libs stackmap-inspect)\n"
                        "./a.out binary_trees.o")
        assert int(counted) == len(read_records(installed.work / "binary_trees.o")) > 0

    installed.write("CMakeLists.txt", blocks("docs/compiling.md", "cmake")[0])
    assert "needs a clang that has a plug-in" in shell(f"{tool('cmake')} -B out", check=False)


def check_the_front_end_page(installed):
    page = "docs/front-end.md"
    command, with_lto = blocks(page, "sh")
    installed.write("main.c", blocks(page, "c")[0])
    for module in blocks(page, "llvm"):
        installed.write("program.ll", module)
        for steps in (command, command.replace("-O2", "-O0"), command + with_lto,
                      command + with_lto.replace("-flto", "-flto=thin")):
            steps = steps.replace("-o program\n", "-lstdc++ -o program\n")
            assert installed.shell(f"{steps}./program") == "42\n", module


def check_managed_c(installed):
    module, lisp = blocks("docs/managed-c.md", "sh")
    installed.write("values/program.c", blocks("docs/managed-c.md", "c")[0])
    assert installed.shell(f"cd values\n{module}./program") == "42\n"
    assert installed.shell(module.splitlines()[0] + "\n" + lisp).startswith("610\n")

    cmake = blocks("docs/compiling.md", "cmake")[0].split("add_executable")[0]
    installed.write("lisp/CMakeLists.txt", cmake
                    + "add_executable(lisp)\nstackmap_add_managed(lisp lisp.c heap.c more.c)\n"
                    + "target_include_directories(lisp PRIVATE ../values)\n"
                    + "target_compile_definitions(lisp PRIVATE ONE=1 TWO=2)\n")
    installed.write("lisp/more.c", "#include <heap.h>\nint three = ONE + TWO + WEAK;\n")
    meson = blocks("docs/compiling.md", "meson")[0].split("executable(")[0]
    installed.write("lisp/meson.build", meson + "executable('lisp', managed.process('lisp.c', "
                    "'heap.c'), dependencies: stackmap)\n")
    for steps in (f"{tool('cmake')} -B out && cmake --build out",
                  f"{tool('meson')} setup out && meson compile -C out"):
        script = f"cd lisp\nrm -rf out\n{steps}\nout/lisp programs.lisp"
        assert "\n610\n" in installed.shell(script)


def follow_the_tutorial(installed):
    assert len(tutorial.SESSIONS) == 8
    for command, shown in tutorial.SESSIONS:
        printed = installed.shell(f"cd tutorial\n{tutorial.SETUP}{command}")
        assert tutorial.matches(shown, printed), (shown, printed)
    installed.write("program.c", blocks("README.md", "c")[0])
    assert installed.shell(blocks("README.md", "sh")[0] + "./a.out") == tutorial.SESSIONS[0][1]


def check_cmake(installed):
    project = blocks("docs/compiling.md", "cmake")[0]
    assert len(project.splitlines()) <= 6
    installed.write("CMakeLists.txt", project)
    for folder, option in [("plain", "-DCMAKE_BUILD_TYPE=Debug"),
                           ("indexed", "-GNinja -DSTACKMAP_PREBUILT_INDEX=ON")]:
        output = installed.shell(f"{tool('cmake')} -B {folder} {option}\ncmake --build {folder}\n"
                                 f"smdump --check {folder}/trees\n{folder}/trees")
        assert "(right)" in output
        assert (b"SMINDEX" in (installed.work / folder / "trees").read_bytes()) == (
            folder == "indexed")


@pytest.mark.skipif(not FULL, reason="only `./dev test --full` makes the tarball")
def test_a_tarball_with_the_pass(tmp_path):
    installed = Installation(tmp_path, unpack_tarball, "--with-pass=19")
    shell = installed.shell
    check_the_front_end_page(installed)
    check_cmake(installed)
    check_managed_c(installed)
    follow_the_tutorial(installed)

    installed.write("meson.build", blocks("docs/compiling.md", "meson")[0])
    assert "(right)" in shell(f"{tool('meson')} setup out\nmeson compile -C out\nout/trees")
    assert "(right)" in shell("cc jit.c semispace.c "
                              "$(pkg-config --cflags --libs stackmap-llvm-19)\n"
                              "./a.out jitlink binary_trees.ll")

    shell(for_the_trees(blocks("docs/compiling.md", "sh")[0]) + "./binary_trees")
    shell(for_the_trees(blocks("docs/compiling.md", "sh")[0].split("smprep")[0]))
    assert "(right)" in shell("cc -Wall -Werror -c two/stackmap.c\n"
                              "cc -Itwo binary_trees_main.c semispace.c binary_trees.o stackmap.o\n"
                              "./a.out")
    tool("rustc")
    command = re.search(r"rustc .*", (installed.work / "semispace.rs").read_text())[0]
    assert shell(f"{command} -L {installed.prefix}/lib\n./semispace") == "checksum 1470 (right)\n"


@pytest.mark.parametrize("config, compiler", [
    *((config, "gcc") for config in EACH_TARGET + EACH_PORT
      if not config.target.is_windows and config.target != STATIC_MUSL),
    (Config(), "clang-19")], ids=str)
def test_the_two_files_with_no_flag(shop, compiler):
    """These programs throw through the library, and return through marks."""
    run("python3", "-B", ROOT / "packaging/amalgamate.py", shop.folder)
    cc = shop.target.cc() if compiler == "gcc" else tool(compiler)
    flags = shop.target.cflags * (shop.target.cpu == "riscv64")
    if flags:
        assert flags[0] in run(cc, "-E", "stackmap.c", cwd=shop.folder, check=False).stderr
    run(cc, "-Wall", "-Werror", *flags, "-c", "stackmap.c", cwd=shop.folder)
    if shop.target.name == "x86_64" and compiler == "gcc":
        # C would merge two files' variables of one name without a word.
        warnings = run(cc, "-fsyntax-only", "-Wc++-compat", "stackmap.c", cwd=shop.folder).stderr
        assert "duplicate declaration" not in warnings

    def with_two_files(program):
        return shop.link_alone(*(shop.folder / "stackmap.o" if word == shop.target.library("a")
                                 else word for word in shop.link_inputs[program]))

    throwing = shop.link(shop.compile(source("frames/exceptions.ll")))
    shop.stress(with_two_files(throwing), env={"GC_NO_VERIFY": "1"})
    for library in (shop.folder / "stackmap.o", shop.target.library("a")):
        shop.run(shop.link_alone(shop.compile_c("runtime/world_throws.cc"), library,
                                 *shop.target.cxx_library))
