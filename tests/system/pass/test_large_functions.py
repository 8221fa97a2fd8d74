"""A function with many roots is right, and costs what its size does."""

import os
import re

import pytest
from large_functions import LargeFunction
from toolchain import BUILD, PASS_CONFIGS, Config, read_records, run

OPTIMISED = Config(by_pass=True)
once = pytest.mark.parametrize("config", [OPTIMISED], ids=str)


def function_of(body):
    return f'define i64 @run() #0 gc "stackmap" {{\n{body}\n}}'


def boxes(count):
    return "".join(f"%box{i} = call %gc @box(i64 1)\n" for i in range(count))


def sum_of_boxes(first, end):
    return "".join(f"%n{i} = load volatile i64, %gc %box{i}\n"
                   f"%sum{i + 1} = add i64 {f'%sum{i}' if i else 0}, %n{i}\n"
                   for i in range(first, end))


@pytest.mark.parametrize("seed", range(int(os.environ.get("STACKMAP_TEST_LARGE_SEEDS", "12"))))
def test_a_random_large_function(shop, seed):
    shop = shop.for_config(PASS_CONFIGS[seed * 7 % len(PASS_CONFIGS)])
    function = LargeFunction(seed, [12, 30, 70][seed % 3], 25)
    shop.stress(shop.link(shop.compile(function.text)), expected=function.total)


@once
@pytest.mark.parametrize("kind", ["assign", "branch", "loop", "switch", "catch"])
def test_the_map_and_the_code_grow_as_the_function_does(shop, kind):
    def sizes(scale):
        function = LargeFunction(1, 20 * scale, 30 * scale, [kind, "assign", "swap", "read"])
        listing = run("size", "-A", shop.compile(function.text)).stdout
        return [int(re.search(rf"(?m)^{name} +(\d+)", listing)[1]) / len(function.lines)
                for name in (".llvm_stackmaps", "stackmap_text")]
    assert all(large < 1.6 * small for small, large in zip(sizes(1), sizes(5)))


@once
def test_a_dead_home_holds_no_object(shop):
    """Of 200 boxes, one is live at the last collection."""
    made = shop.compile("declare i64 @count_roots()\n" + function_of(
        boxes(200) + sum_of_boxes(0, 199) + "%held = call i64 @count_roots()\n"
        + sum_of_boxes(199, 200) + "%both = add i64 %sum200, %held\nret i64 %both"))
    assert all(len(record.pairs) <= 8 for record in read_records(made))
    assert shop.run(shop.link(made, main="pass/count_roots.c")).stdout == "201\n"


@pytest.mark.parametrize("config", [OPTIMISED, OPTIMISED.but(level=0)], ids=str)
@pytest.mark.parametrize("count", [100, 5000])
def test_any_number_of_allocas(shop, count):
    body = "%box = call %gc @box(i64 42)\n" + "".join(
        f"%local{i} = alloca %gc\n" for i in range(count)) + "".join(
        f"store volatile %gc %box, ptr %local{i}\n" for i in range(count))
    made = shop.compile(function_of(body + "call void @gc_collect()\n" * 10 + f"""
        %last = load volatile %gc, ptr %local{count - 1}
        %number = load i64, %gc %last
        ret i64 %number"""))
    assert int(re.search(r".llvm_stackmaps +(\d+)", run("size", "-A", made).stdout)[1]) < 3000
    shop.stress(shop.link(made), expected=42)


@once
def test_a_run_stays_a_run_in_a_prebuilt_index_and_in_smdump(shop):
    shop.also_ships = True
    program = shop.link(shop.compile(function_of(
        boxes(1500) + sum_of_boxes(0, 1500) + "ret i64 %sum1500")))
    shipped = shop.ship(program)
    assert shipped.stat().st_size < program.stat().st_size
    run(BUILD / "smdump", "--check", shipped)
    for linked in (program, shipped):
        listing = run(BUILD / "smdump", "--safepoints", linked).stdout
        assert len(listing) < 500 * 1500
        assert re.search(r"\] and 1\d{3} more, 8 bytes apart", listing)
    assert shop.run(shipped).stdout == shop.run(program).stdout
