"""sm_index_sync follows the dynamic loader."""

import pytest
from linking import KEEP_BLOB, chain
from toolchain import EACH_TARGET, run, source, tool

pytestmark = pytest.mark.parametrize("config", EACH_TARGET, ids=str)
with_and_without_build_id = pytest.mark.parametrize("build_id", ["sha1", "none"])


@pytest.fixture
def loader(shop):
    return shop.link("-rdynamic", main="linking/loader.c")


def plugin(shop, size, build_id="sha1", **options):
    made = shop.compile(source("linking/plugin.ll", SIZE=size), optimise=False, **options)
    return shop.link_alone("-shared", f"-Wl,--build-id={build_id}", made)


def obey(shop, loader, *commands):
    return shop.run(loader, *commands).stdout.split()


def test_dlopen_and_dlclose(shop, loader):
    assert obey(shop, loader, "stats", "open", plugin(shop, 40), "sync", "sync", "stats", "run",
                "close", "sync", "stats") == [
        "safepoints=0,unchecked=0", "safepoints=4,unchecked=0", "40", "safepoints=0,unchecked=0"]


def test_a_library_opened_since_the_last_sync(shop, loader):
    shop.assert_refused(loader, "SM_ERR_UNKNOWN_CODE", "sm_index_sync", "dlopen",
                        arguments=["open", plugin(shop, 40), "run"])


@with_and_without_build_id
def test_another_library_of_the_same_name_and_layout(shop, loader, build_id):
    first, second = plugin(shop, 40, build_id), plugin(shop, 72, build_id)
    assert run("readelf", "-lW", first).stdout == run("readelf", "-lW", second).stdout
    assert obey(shop, loader, "open", first, "sync", "run", "close", "move", second, first,
                "open", first, "sync", "run") == ["40", "72"]


def test_another_library_in_its_place_and_no_sync(shop, loader):
    first, second = plugin(shop, 40), plugin(shop, 72)
    shop.assert_refused(loader, "SM_ERR_UNKNOWN_CODE", "sm_index_sync", arguments=[
        "open", first, "sync", "run", "close", "move", second, first, "open", first, "run"])


def test_dlmopen_hides_no_dlclose(shop, loader):
    """glibc counts a second object in a namespace so wrongly that it cancels two unloads."""
    first, second = plugin(shop, 40), plugin(shop, 72)
    empty = [shop.link_alone("-shared", "-nostdlib", shop.compile("")) for _ in range(3)]
    assert obey(shop, loader, "isolate", empty[0], "open", first, "sync", "run", "close", "open",
                empty[1], "close", "open", second, "isolate", empty[2], "sync", "run") == [
        "40", "72"]


@pytest.mark.parametrize("then", ["sync", "verify"], ids=["same index", "new index"])
def test_verify_mode_forgets_a_closed_library(shop, loader, then):
    first, second = plugin(shop, 40), plugin(shop, 72)
    assert obey(shop, loader, "verify", "open", first, "sync", "run", "close", "move", second,
                first, "open", first, then, "run") == ["40", "72"]


def test_verify_mode_leaks_no_descriptor(shop, loader):
    counts = obey(shop, loader, "open", plugin(shop, 40), *["verify", "run", "descriptors"] * 3)
    assert counts == counts[:2] * 3


@with_and_without_build_id
@pytest.mark.parametrize("change", ["replaced", "removed"])
def test_a_file_that_is_no_longer_the_one_loaded(shop, loader, build_id, change):
    first, second = plugin(shop, 40, build_id), plugin(shop, 72, build_id)
    changed = ["move", second, first] if change == "replaced" else ["remove", first]
    arguments = ["open", first, *changed, "sync", "stats", "run"]
    done = shop.assert_refused(loader, "SM_ERR_UNCHECKED", first.name, "NO_FILES",
                               arguments=arguments)
    assert done.stdout.startswith("safepoints=0,unchecked=1\n")


@with_and_without_build_id
def test_a_file_that_has_moved(shop, loader, build_id):
    library = plugin(shop, 40, build_id)
    assert obey(shop, loader, "chdir", shop.folder, "open", f"./{library.name}", "move",
                library.name, "with space.so", "chdir", "/", "sync", "run") == ["40"]


def test_a_file_without_section_headers(shop, loader):
    library = plugin(shop, 40)
    run(tool("llvm-strip-19"), "--strip-sections", library)
    shop.assert_refused(loader, "SM_ERR_UNCHECKED", "section headers",
                        arguments=["open", library, "sync", "run"])


def test_a_refused_library_fails_the_sync(shop, loader):
    library = plugin(shop, 40, attributes="nounwind")
    shop.assert_refused(loader, "SM_ERR_NO_UNWIND", f"{library}+0x",
                        arguments=["open", library, "sync"])


def test_a_sync_beside_dlopen(shop, loader):
    assert obey(shop, loader, "race", plugin(shop, 40)) == [str(500 * 40)]


@pytest.mark.parametrize("mode", ["-pie", "-static-pie"])
def test_registering_without_any_file(shop, mode):
    objects, expected = chain(shop, 2, extra=KEEP_BLOB)
    program = shop.link(mode, "-Wl,--gc-sections", *objects, main="linking/no_files.c")
    assert shop.run(program).stdout == f"{expected}\n"


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_module_assembly_keeps_a_map_that_smprep_cannot_reach(shop, linker):
    objects, expected = chain(shop, 2, extra=KEEP_BLOB, prepare=False)
    program = shop.link("-no-pie", *shop.linker(linker), "-Wl,--gc-sections", *objects)
    shop.stress(program, expected=expected)


def test_a_frame_in_a_library_that_was_closed_since_the_last_sync(shop, loader):
    shop.assert_refused(loader, "SM_ERR_UNKNOWN_CODE", "no code",
                        arguments=["open", plugin(shop, 40), "sync", "haunt"])


@pytest.mark.parametrize("question", ["describe", "position", "function"])
def test_a_cursor_reads_no_record_of_a_closed_library(shop, loader, question):
    """The index leaves deopt values in the library's own map, which dlclose unmaps."""
    text = source("linking/plugin.ll", SIZE=40).replace("%memory)", '%memory) ["deopt"(i64 1)]')
    library = shop.link_alone("-shared", shop.compile(text, optimise=False))
    shop.assert_refused(loader, "SM_ERR_UNKNOWN_CODE", "has been closed",
                        arguments=["open", library, "sync", question])


@pytest.mark.parametrize("ending", [["close"], []], ids=["dlclose", "exit"])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_destructor_in_a_shared_object_may_collect(shop, loader, linker, ending):
    made = shop.compile(source("linking/plugin.ll", SIZE=40), optimise=False)
    library = shop.link_alone("-shared", *shop.linker(linker), made,
                              shop.compile_c("linking/destructor.cc", "-fno-exceptions"))
    assert obey(shop, loader, "open", library, "sync", *ending) == ["40"]


def test_a_child_forked_inside_dlclose_can_sync(shop):
    objects, expected = chain(shop, 2)
    program = shop.link("-rdynamic", *objects, main="linking/fork_in_dlclose.c")
    assert shop.run(program, plugin(shop, 40)).stdout.split() == [str(expected)] * 2


def test_a_map_that_is_both_synced_and_added(shop):
    objects, _ = chain(shop, 1, extra=KEEP_BLOB)
    lines = shop.run(shop.link(*objects, main="linking/added_too.c")).stdout.splitlines()
    assert ["clash" if "both register this code" in line else line for line in lines] == [
        "ok", "ok", "clash", "ok", "clash"]


def test_an_added_map_may_name_a_loaded_objects_inline_function(shop):
    def copy(size, name, extra=""):
        return shop.compile(extra + source("linking/inline_copy.ll", SIZE=size, USER=name),
                            optimise=False)

    library = shop.link_alone("-shared", copy(
        200, "entry", "@__LLVM_StackMaps = external hidden global i8\n"
                      "@blob = global ptr @__LLVM_StackMaps\n"))
    run(tool("llvm-objcopy-19"), "--rename-section", ".llvm_stackmaps=.hidden_map", library)
    loader = shop.link("-rdynamic", copy(8, "unused"), main="linking/loader.c")
    assert obey(shop, loader, "open", library, "sync", "stats", "add", "stats", "run") == [
        "safepoints=3,unchecked=0", "safepoints=5,unchecked=0", "33"]
