"""The tutorial quotes its programs, and they print what it says. test_installed.py follows it."""

import re

import pytest
from toolchain import PASS_CONFIGS, ROOT
from tutorial import FOLDER, PAGE, SESSIONS


def unindented(text):
    return re.sub(r"^ +", "", text, flags=re.MULTILINE)


def test_each_listing_is_from_a_step():
    steps = unindented("".join(path.read_text() for path in FOLDER.glob("*.[chs]*")))
    listings = re.findall(r"```(?:c|sh)\n(.*?)```", PAGE, re.DOTALL)[1:]
    listings += re.findall(r"```c\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(listings) > 10
    for listing in listings:
        assert unindented(listing) in steps


def build(shop, name, text=None):
    made = shop.new_path(".o")
    shop.clang("-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-I{FOLDER}", "-c", "-xc", "-",
               "-o", made, input=text or (FOLDER / f"{name}.c").read_text())
    return shop.link_alone(made, shop.target.library("a"))


@pytest.mark.smoke
@pytest.mark.parametrize("config", PASS_CONFIGS, ids=str)
def test_each_step_prints_what_the_page_shows(shop):
    for command, shown in SESSIONS[:6]:
        assert shop.run(build(shop, command.split()[1])).stdout == shown


@pytest.mark.parametrize("config", PASS_CONFIGS[:1], ids=str)
def test_marks_spare_most_of_the_stack(shop):
    def roots_visited(text):
        return int(re.search(r"\d+", shop.run(build(shop, None, text)).stderr)[0])

    text = (FOLDER / "6-generations.c").read_text()
    assert roots_visited(text) < 3000
    assert roots_visited(text.replace(" | SM_SCAN_STOP_AT_MARK", "")) > 9000
    shop.run(build(shop, "6-generations"), env={"STACKMAP_DEBUG": "verify"})


@pytest.mark.parametrize("config", PASS_CONFIGS[:1], ids=str)
def test_the_bug_is_mended_as_the_page_says(shop):
    text = (FOLDER / "8-bug.c").read_text()
    assert shop.run(build(shop, None, text), check=False).returncode < 0
    scan = "check(sm_scan(the_index, visit, &job, &err));"
    text = text.replace("uintptr_t favourite", "cell SM_GC *favourite").replace("(uintptr_t)", "")
    text = text.replace(scan, scan + scan.replace("sm_scan", "sm_scan_globals"))
    assert shop.run(build(shop, None, text)).stdout == "50500042\n"
