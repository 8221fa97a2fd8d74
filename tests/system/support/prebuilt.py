"""Files with a prebuilt index, for the tests of it."""

from linking import chain
from toolchain import REGISTER_ROOTS, SMPREP, run, source

SITE_OPTIONS = ["--statepoints-by-shape", "--other-ids=9"]


def compacted_chain(shop, length):
    objects, expected = chain(shop, length, prepare=False)
    run(SMPREP, "--compact", *objects)
    return objects, expected


def assert_not_indexed(path, *words, options=()):
    before = path.read_bytes()
    done = run(SMPREP, "--index", *options, path, check=False)
    assert done.returncode == 1 and all(word in done.stderr for word in words), done.stderr
    assert path.read_bytes() == before
    return done


def padding():
    """Enough for a dense table, and for several checkpoints among its functions and its sites."""
    calls = [f'call void @gc_collect() "statepoint-id"="{100 + i}"\n' if i % 10 == 0 else
             "call void @gc_collect()\n" * 8 for i in range(140)]
    return "".join(f'define hidden void @padding{i}() #0 gc "statepoint-example" {{\n'
                   f"{body}ret void }}\n" for i, body in enumerate(calls))


def sites_library(shop, *compact_options, padded=True):
    """Every kind of site and of layout. With options, its objects are compacted."""
    bridge = source("in_object.ll") + source("frames/across_bridge.ll", BRIDGE="through_object")
    objects = [shop.compile(source("prebuilt/sites.ll") + padding() * padded, optimise=False),
               shop.compile(bridge, *REGISTER_ROOTS, optimise=False)]
    if compact_options:
        objects = [shop.compact(made, *compact_options) for made in objects]
    return shop.link_alone("-shared", "-nostdlib", "-Wl,--build-id=none",
                           "-Wl,-z,noseparate-code,-z,norelro", *objects)


def shipped_sites(shop, **options):
    return shop.index(sites_library(shop, *SITE_OPTIONS, **options), *SITE_OPTIONS)


def describe(shop, library):
    return shop.run(shop.link("-rdynamic", main="prebuilt/describe.c"), library).stdout
