"""What the pass refuses. It says the same at every level, and names the place and the remedy."""

import re

import pytest
from pass_cases import cases_in, each
from toolchain import PASS_CONFIGS, Config, run, tool

OPTIMISED = [config for config in PASS_CONFIGS if config.level]


def errors_of(shop, written, *flags):
    made = shop.new_path(".o")
    done = shop.clang(*flags, "-c", written, "-o", made, check=False)
    assert done.returncode == 1 and not made.exists() and "Stack dump" not in done.stderr, done
    return re.findall("^.*stackmap: .*", done.stderr, re.MULTILINE)


def with_lines(shop, text):
    """By debugify's numbering, each instruction of the text is one line."""
    numbered = shop.new_path(".ll")
    run(tool(f"opt-{shop.config.llvm}"), "-S", "-passes=debugify", "-debugify-level=locations",
        shop.write_ir(text), "-o", numbered)
    return numbered


@pytest.mark.smoke
@each(cases_in("refused"), OPTIMISED, are_slow=True)
def test_a_compile_error(shop, config, case):
    written = with_lines(shop, case.text)
    errors = errors_of(shop, written)
    assert errors == errors_of(shop.for_config(config.but(level=0)), written)
    instructions = re.findall("^  .*", case.text, re.MULTILINE)
    line = next((i + 1 for i, one in enumerate(instructions) if "; blamed" in one), r"\d+")
    wanted = rf"\.ll:{line}:\d+: .*in function run .*{case.setting('ERROR')}.*; \w"
    assert any(re.search(wanted, error) for error in errors), errors


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
def test_without_debug_data_an_error_shows_the_instruction(shop):
    case = next(case for case in cases_in("refused") if "plain pointer is kept" in case.name)
    assert errors_of(shop, shop.write_ir(case.text))[0].endswith(
        "(at `%plain = addrspacecast ptr addrspace(1) %p to ptr`)")


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
@pytest.mark.parametrize("triple",
                         ["aarch64-w64-mingw32", "powerpc64le-linux-gnu", "x86_64-linux-gnux32"])
def test_another_target_is_a_compile_error(shop, triple):
    written = shop.write_ir('define void @run() gc "stackmap" { ret void }')
    assert "the pass is not for" in errors_of(shop, written, f"--target={triple}")[0]


@pytest.mark.parametrize("config", [Config(by_pass=True)], ids=str)
def test_more_than_a_record_can_list_is_a_compile_error(shop):
    values = ", ".join(f"i64 {i}" for i in range(20_000))
    written = shop.write_ir(f"""define void @run() gc "stackmap" {{
        call void @gc_collect() [ "deopt"({values}) ] ret void }}""")
    assert "than a record can list" in errors_of(shop, written)[0]
