"""smdump's --safepoints, --lookup, --stats and --json, and its manners."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest
from toolchain import AARCH64, REGISTER_ROOTS, ROOT, Config, read_records, run, source, tool
from views import (DATA, SMDUMP, STACKMAPS, assert_bad_input, compile_cxx, compile_ir, functions,
                   link_image, section_of, view)

VIEWS = [[], ["--safepoints"], ["--stats"], ["--check"]]


def test_the_text_of_a_statepoint(shop):
    made = shop.compile(source("frames/derived.ll"), optimise=False)
    record = read_records(made)[0]
    text = run(SMDUMP, "--safepoints", "--function", "hold", made).stdout
    slots = {location.text: "[rsp+{}]".format(re.search(r"\+ (\d+)", location.text)[1])
             for location in record.roots if location.kind == "Indirect"}
    pairs = [(slots[base.text], slots[derived.text]) for base, derived in record.pairs
             if base.kind == "Indirect"]
    assert f"\nhold at 0x0 in .text, stack size {record.stack_size}\n" in text
    assert f"\n  {record.offset:#x} (+{record.offset:#x}) statepoint\n" in text
    assert sorted(re.findall(r"root +(\S+)", text)) == sorted({base for base, _ in pairs})
    assert set(re.findall(r"derived +(\S+) from (\S+)", text)) == {
        (derived, base) for base, derived in pairs if base != derived}
    assert text.count(" root ") == 2 and text.count(" derived ") == 4 and "\nrun" not in text


def test_going_by_shape_is_said(shop):
    for identity, is_said in [("2882400000", False), ("7", True)]:
        made = shop.compile(source("frames/derived.ll").replace("2882400000", identity))
        assert ("by their shape" in run(SMDUMP, "--safepoints", made).stdout) == is_said


def test_inlined_calls_are_shown_innermost_first(shop):
    text = run(SMDUMP, "--function", "shapes::list::length", compile_cxx(shop)).stdout
    assert re.search(r"    at       \S*/inlined.h:\d+:5 in int innermost<int>\(int\)\n"
                     r"    inlined  \S*/inlined.cc:\d+:17 in shapes::middle\(int\)\n"
                     r"    inlined  \S*/inlined.cc:\d+:16 in shapes::list::length\(", text), text


@pytest.mark.parametrize("config, names", [(Config(), "rbx|rbp|r1[2-5]"),
                                           (Config(AARCH64), "x19|x2[0-9]")], ids=str)
def test_register_roots_are_named(shop, names):
    made = shop.compile(source("frames/across_bridge.ll", BRIDGE="through_c"), *REGISTER_ROOTS)
    assert re.search(rf"root +({names})\n", run(SMDUMP, "--safepoints", made).stdout)


def test_deopt_values_and_patchpoints(shop):
    text = "".join(run(SMDUMP, "--safepoints", compile_ir(shop, run(
        tool("opt-19"), "-S", "-passes=rewrite-statepoints-for-gc", ROOT / f"examples/{name}.ll"
    ).stdout)).stdout for name in ("deopt", "patchpoint"))
    assert re.search(r"deopt +#0 \d+\n +deopt +#1 ", text)
    assert re.search(r"patchpoint, ID \d+\n(.*\n)*? +live-out r", text)


@pytest.mark.parametrize("pattern, count", [
    ("entry", 1), ("_ZL5locall", 1), ("local", 1), ("shapes::list::length(char const*) const", 1),
    ("*(long)", 2), ("ent", 0)])
def test_filtering_by_function(shop, pattern, count):
    assert len(functions(compile_cxx(shop), "--function", pattern)) == count


@pytest.mark.parametrize("typed", ["18446744073709551614", "0xFFFFFFFFFFFFFFFE"])
def test_64_bit_values_survive_jq(shop, typed):
    made = compile_ir(shop, STACKMAPS.replace("LINKAGE", "").replace(
        "i64 1, i32 0, i64 %x", "i64 -2, i32 0, i64 9007199254740993, i64 -1"))
    document = run(SMDUMP, "--json", "--safepoints", "--id", typed, made).stdout
    assert run(tool("jq"), "-r", ".files[].functions[].records[] | .id, .locations[].value",
               input=document).stdout.split() == ["18446744073709551614", "9007199254740993", "-1"]
    assert functions(made, "--id", "2") == []


def test_lookup(shop):
    linked = link_image(shop, "linux", compile_cxx(shop))
    function = functions(linked, "--function", "entry")[0]
    record = function["records"][1]
    address = int(record["address"], 16)
    for typed in (f"{address:#x}", f"{address:016X}", f" {address:#x}\r",
                  f"entry+{record['offset']:#x}"):
        assert view("--lookup", typed, linked)["files"][0]["functions"] == [
            {**function, "records": [record]}]
    assert run(SMDUMP, "--lookup", hex(address), linked).stdout.count("statepoint") == 1
    assert_bad_input(run(SMDUMP, "--lookup", hex(address - 1), linked, check=False), "no record")


@pytest.mark.parametrize("words", [
    "--stats --check", "--lookup zz", "--lookup -1", "--lookup 0x", "--lookup 10000000000000000",
    "--id 1f", "--stats --id 1", "--allow conflict"])
def test_wrong_usage(words):
    done = run(SMDUMP, *words.split(), DATA / "records-v2.elf", check=False)
    assert done.returncode == 2 and not done.stdout


@pytest.mark.parametrize("other_size", [8, 200])
def test_discarded_copies_are_left_out(shop, other_size):
    kept, other = (shop.compile(source("linking/inline_copy.ll", SIZE=size, USER=user),
                                optimise=False)
                   for size, user in [(8, "run"), (other_size, "user")])
    linked = shop.link(kept, other)
    (shown,) = functions(linked, "--function", "shared")
    assert shown["records"][0]["offset"] == read_records(kept)[0].offset
    assert "Left out: 1 discarded copy" in run(SMDUMP, "--safepoints", linked).stdout
    assert view("--stats", linked)["files"][0]["counts"]["discarded"] == 1


def test_the_json_map_is_the_text_relocated(shop):
    made = shop.compile(source("frames/derived.ll"), optimise=False)
    (blob,) = view(made)["files"][0]["blobs"]
    assert [(record["offset"], len(record["locations"]) - 3) for record in blob["records"]] == [
        (record.offset, len(record.roots)) for record in read_records(made)]
    assert blob["functions"][-1]["name"] == "run" and blob["functions"][-1]["address"] != "0x0"


def test_a_version_1_map_names_no_owner_that_it_does_not_know():
    path = DATA / "records-v1.elf"
    assert "does not name" in run(SMDUMP, "--safepoints", path).stdout
    assert all("address" not in record for one in functions(path) for record in one["records"])


def test_stats(shop):
    made = shop.compile(source("frames/derived.ll"), optimise=False)
    records = read_records(made)
    roots = [len({base.text for base, _ in record.pairs if base.kind == "Indirect"})
             for record in records]
    stats = view("--stats", made)["files"][0]
    assert (stats["counts"]["statepoints"], stats["counts"]["roots"]) == (len(roots), sum(roots))
    assert {row["from"]: row["statepoints"] for row in stats["roots_histogram"]} == {
        count: roots.count(count) for count in roots}
    assert {key: count for key, count in stats["features"].items() if count} == {"derived": 2}
    assert [int(frame["stack_size"]) for frame in stats["largest_frames"]] == sorted(
        (records[0].stack_size, records[-1].stack_size), reverse=True)
    assert stats["section_bytes"] == section_of(made).stat().st_size and stats["table_bytes"]
    text = run(SMDUMP, "--stats", made).stdout
    assert re.search(rf"statepoints +{len(roots)}\n", text) and "####" in text


@pytest.mark.parametrize("name, feature", [("vectors", "vector_roots"),
                                           ("dynamic", "dynamic_frames")])
def test_stats_name_features(shop, name, feature):
    made = shop.compile(source(f"frames/{name}.ll"), optimise=False)
    assert view("--stats", made)["files"][0]["features"][feature]


@pytest.mark.parametrize("options", VIEWS, ids=str)
def test_every_view_takes_a_raw_section(shop, options):
    bare = section_of(shop.compile(source("frames/derived.ll")))
    assert run(SMDUMP, "--raw", *options, bare).stdout
    assert view("--raw", *options, bare)["files"][0]["format"] == "raw"


@pytest.mark.parametrize("options", VIEWS, ids=str)
def test_names_stay_text(shop, options):
    name = r'"a\1B[2J\22\5C\7F\C2\9B\FF\ED\A0\80\F4\90\80\80\C3\A9"'
    made = shop.compile(source("linking/link.ll", THIS=name.replace("\\", "\\\\"), NEXT="next"),
                        attributes="nounwind")
    made = made.rename(made.with_name("bell\a.o"))
    text, document = (run(SMDUMP, *options, *extra, made, check=False).stdout
                      for extra in ([], ["--json"]))
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", text + document) and "bell\\x07.o" in text
    assert not options or r'a\x1b[2J"\\x7f\xc2\x9b\xff\xed\xa0\x80\xf4\x90\x80\x80é' in text
    decoded = json.dumps(json.loads(document))
    assert json.dumps('a\x1b[2J"\\\x7f\x9b' + "\ufffd" * 8 + "é") in decoded


@pytest.mark.parametrize("options", VIEWS, ids=str)
def test_json_stays_valid_around_bad_files(shop, options):
    good = shop.compile(source("frames/derived.ll"))
    bad, data = shop.new_path(".o"), good.read_bytes()
    at = data.index(section_of(good).read_bytes())
    bad.write_bytes(data[:at] + b"\x09" + data[at + 1:])
    done = run(SMDUMP, "--json", *options, "absent", bad, good, check=False)
    document = json.loads(done.stdout)
    assert done.returncode == 1 and document["version"] == 1
    assert [one["file"] for one in document["errors"]] == ["absent", str(bad)]
    assert "offset 0x0: unknown stack map version 9" in document["errors"][1]["message"]
    assert document["files"][1] == view(*options, good)["files"][0]


@pytest.mark.parametrize("env, is_coloured", [({}, True), ({"NO_COLOR": "1"}, False),
                                              ({"NO_COLOR": ""}, True), ({"TERM": "dumb"}, False)])
def test_colour_only_on_a_willing_terminal(env, is_coloured):
    command = SMDUMP, "--safepoints", DATA / "records-v2.elf"
    env = {"TERM": "xterm", "NO_COLOR": "", **env}
    ours, theirs = pty.openpty()
    run(*command, stdout=theirs, env=env)
    assert (b"\x1b[1m" in os.read(ours, 4096)) == is_coloured
    assert "\x1b" not in run(*command, env=env).stdout


@pytest.mark.parametrize("ignores_signal", [False, True])
def test_a_closed_pipe_ends_quietly(ignores_signal):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([SMDUMP, "--safepoints", *[DATA / "records-v2.elf"] * 99], stdout=writer,
                          stderr=subprocess.PIPE, restore_signals=not ignores_signal)
    assert (done.returncode, done.stderr) == (0 if ignores_signal else -signal.SIGPIPE, b"")
