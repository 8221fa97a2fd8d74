"""Objects in LLVM's own JIT: shared inline functions, and each unwinder that it may be given."""

import pytest
from toolchain import BUILD, lacking, read_records, run, source, tool

LLVM_LIBUNWIND = BUILD / "llvm-unwinders/x86_64/usr/lib/llvm-19/lib/libunwind.so.1"


def inline_copy(shop, name, size=8):
    text = source("linking/inline_copy.ll", SIZE=size, USER=name)
    text += ("@__LLVM_StackMaps = external global i8\n"
             f"@map_{name} = global ptr @__LLVM_StackMaps\n")
    made = shop.compile(text, optimise=False)
    assert len(read_records(made)) == 3
    return made


def host(shop, *inputs):
    config = tool("llvm-config-19")
    made = shop.compile_c("runtime/jit_host.c", f"-I{run(config, '--includedir').stdout.strip()}")
    return shop.link_alone("-rdynamic", made, shop.compile_c("../support/collector.c"),
                           shop.target.library("a"), *inputs,
                           *run(config, "--ldflags", "--libs").stdout.split())


@pytest.mark.parametrize("size, order", [(8, "one two"), (8, "two one"), (16, "one two")])
def test_objects_that_share_an_inline_function(shop, size, order):
    objects = [inline_copy(shop, "one"), inline_copy(shop, "two", size)]
    assert (read_records(objects[0])[0] == read_records(objects[1])[0]) == (size == 8)
    assert run(host(shop), *objects, "--", *order.split()).stdout == "66\n"


def test_a_discarded_copy_is_never_believed_over_the_kept_one(shop):
    objects = [inline_copy(shop, "one"), inline_copy(shop, "two", 56)]
    shop.assert_refused(host(shop), "SM_ERR_CONFLICT", "copies alike",
                        arguments=[*objects, "--", "two", "one"])


def test_a_host_with_a_libgcc_of_its_own(shop):
    program = host(shop, "-static-libgcc")
    assert " t _Unwind_Find_FDE" in run("nm", program).stdout
    assert run(program, inline_copy(shop, "one"), "--", "one").stdout == "33\n"


@pytest.mark.parametrize("flags", [[], ["-static-libgcc"]], ids=str)
def test_a_host_with_llvms_libunwind(shop, flags):
    """Debian's LLVM registers sections in libgcc's way, so no unwinder knows the code."""
    if not LLVM_LIBUNWIND.exists():
        lacking(LLVM_LIBUNWIND)
    program = host(shop, *flags, f"-Wl,--no-as-needed,-rpath,{LLVM_LIBUNWIND.parent}",
                   LLVM_LIBUNWIND)
    assert "libunwind.so.1" in run("readelf", "-d", program).stdout
    shop.assert_refused(program, "SM_ERR_NO_UNWIND", "LLVM's libunwind", "sm_index_add",
                        arguments=[inline_copy(shop, "one"), "--", "one"])
