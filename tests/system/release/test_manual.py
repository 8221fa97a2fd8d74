"""The manual's code compiles, and its links lead somewhere."""

import json
import re

import pytest
from toolchain import RELEASES, ROOT, llvm_headers, run, source, tool

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# What the fragments leave to the reader's runtime.
RUNTIME = """
#include <inttypes.h>
#include <stackmap.h>
#include <stackmap/llvm.h>
#include <stackmap/names.h>
#include <stdio.h>
#include <string.h>
struct fiber { sm_context *parked; sm_fiber *listed; char *copy, *saved_sp, *stack_end; };
struct fiber *self, *fiber;
bool is_in_nursery(void *heap, const void *object);
void **allocate(int words), *object, use(void *);
void die(const char *message), *forward(void *heap, void *object);
void switch_to_scheduler(struct fiber *from), do_read(void *request);
void run_my_passes(LLVMModuleRef module), run_event_loop(void), handle_event(void *data);
static void visit(void **const *slots, size_t count, void *heap), collect(void *heap);
LLVMOrcLLJITRef jit; sm_index *index; sm_module *module; sm_world *world; sm_error err;
void *heap, *my_thread, *map, *eh_frame, *section;
LLVMModuleRef ir; LLVMTargetMachineRef machine;
sm_file *file; sm_names *names; sm_record record; sm_statepoint statepoint;
sm_context **parked;
uint64_t return_address;
size_t map_size, eh_frame_size, size, count;
int request, is_minor;
"""
FILE_SCOPE = re.compile(r"^#include.*?$|^static .*?^}", re.MULTILINE | re.DOTALL)


def blocks(language):
    return [pytest.param(code, id=f"{page.name}-{i}") for page in PAGES for i, code
            in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
            # test_managed_c.py and test_tutorial.py run those.
            if '"heap.h"' not in code and page.name not in ("README.md", "tutorial.md")]


@pytest.mark.parametrize("code", blocks("c"))
def test_c_compiles(code):
    program = code if "int main" in code else "\n".join([
        RUNTIME, *FILE_SCOPE.findall(code), "void fragment(void) {", FILE_SCOPE.sub("", code), "}"])
    run(tool("clang-19"), "-std=c11", "-fsyntax-only", "-Wall", "-Wextra", "-Werror",
        "-Wno-unused-function", "-Wno-undefined-internal", f"-I{ROOT}/include",
        f"-I{ROOT}/examples", "-isystem", llvm_headers(), "-xc", "-", input=program)


@pytest.mark.parametrize("code", blocks("llvm"))
def test_llvm_ir_compiles(code):
    if code.startswith("call"):
        code = f"define void @fragment() {{\n{code}ret void\n}}"
    run(tool("llc-19"), "-filetype=obj", "-o", "-", text=False, input=f"""
        declare void @out_of_memory()
        {code}""".replace('gc "stackmap"', "").encode())


@pytest.mark.parametrize("code", blocks("json"))
def test_json_parses(code):
    assert json.loads(code)["version"] == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", words).replace(" ", "-") for words in headings]


@pytest.mark.parametrize("llvm", [llvm for llvm in RELEASES if llvm >= 19])
def test_the_poll_works_without_the_pass(llvm):
    page = (ROOT / "docs/front-end.md").read_text()
    program = re.search(r"## Polls.*?```llvm\n(.*?)```", page, re.DOTALL)[1]
    program = program.replace("stackmap", "statepoint-example")
    listing = run(tool(f"opt-{llvm}"), "-S",
                  "-passes=default<O2>,function(place-safepoints),rewrite-statepoints-for-gc",
                  input=program.replace("internal", "weak")).stdout
    assert len(re.findall(r"gc\.statepoint.*@gc_alloc", listing)) >= 2


def test_the_recipe_for_copying_a_stack_runs(shop):
    section = (ROOT / "docs/runtime.md").read_text().split("### Copied stacks")[1]
    flags = []
    for name, code in zip(["SAVE", "RESTORE"], re.findall(r"```c\n(.*?)```", section, re.DOTALL)):
        (shop.folder / name).write_text(code)
        flags.append(f'-D{name}="{shop.folder / name}"')
    shop.run(shop.link_alone(shop.compile_c("runtime/shared_stack.c", *flags),
                             shop.compile(source("runtime/nest.ll"), optimise=False),
                             *shop.runtime(), "-lstdc++"))
