"""A stop finds the roots of every stack, or refuses."""

import resource

import pytest
from toolchain import BUILD, EACH_TARGET, QUICK, X86_64, Config, source

RIGHT = ["callback_on_another_stack", "fiber_outlives_block", "longjmp_out_of_block",
         "stacks_from_malloc", "dead_frames_on_own_stack", "own_stack_listed",
         "park_that_is_no_yield"]
REFUSED = {
    "own_stack_left": ("SM_ERR_UNLISTED_STACK", "on its own stack", "sm_fiber_park"),
    "own_stack_in_plain_park": ("SM_ERR_UNLISTED_STACK", "own stack in sm_park"),
    "fiber_in_plain_park": ("SM_ERR_UNLISTED_STACK", "yielded in sm_park"),
    "copy_without_move": ("SM_ERR_BAD_STACK", "sm_fiber_move"),
    "never_attached": ("SM_ERR_UNLISTED_STACK", "has managed frames", "sm_world_attach"),
    "resumed_unattached": ("SM_ERR_UNLISTED_STACK", "was resumed", "sm_world_attach"),
}


def scenes(shop, *flags):
    made = shop.compile(source("runtime/nest.ll"), optimise=False)
    return shop.link_alone(shop.compile_c("runtime/world_scenes.c", *flags), made,
                           *map(shop.compile_c, ["bridges.c", "../support/collector.c"]),
                           shop.target.library("a"), "-lstdc++")


@pytest.mark.smoke
@pytest.mark.parametrize("config", [*EACH_TARGET, Config(level=0, frame_pointer=True)], ids=str)
def test_each_way_to_leave_a_stack(shop, config):
    program = scenes(shop, *["-O0", "-fno-omit-frame-pointer"] * config.frame_pointer)
    for scene in RIGHT:
        if scene == "longjmp_out_of_block" and config.target.is_macos:
            continue  # Its longjmp runs no hook.
        shop.run(program, scene)
    for scene, refusal in REFUSED.items():
        shop.assert_refused(program, *refusal, arguments=[scene])


def test_a_stack_without_a_limit(shop):
    unlimited = resource.RLIM_INFINITY
    if resource.getrlimit(resource.RLIMIT_STACK)[1] != unlimited:
        pytest.skip("the hard limit on a stack's size is finite here")
    shop.run(scenes(shop), "stacks_from_malloc",
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (unlimited, unlimited)))


def test_threads_that_ask_at_once_sleep_a_few_times_each(shop):
    shop.run(scenes(shop), "many_askers")


@pytest.mark.parametrize("config, sanitizer, seed", [
    *((config, None, seed) for seed, config in enumerate(EACH_TARGET)),
    *[(Config(), "thread", 2)] * (not QUICK)], ids=str)
def test_the_model(shop, config, sanitizer, seed):
    flags = [f"-fsanitize={sanitizer}"] if sanitizer else []
    library = BUILD / "tsan/.libs/libstackmap.a" if sanitizer else shop.target.library("a")
    made = shop.for_config(config.but(by_pass=True)).compile(source("runtime/hold.ll"))
    parts = [shop.compile_c(name, *flags)
             for name in ("runtime/world_model.cc", "../support/collector.c")]
    steps = 100_000 if shop.target == X86_64 else 20_000
    flags += ["-Wl,-undefined,dynamic_lookup"] * shop.target.is_macos  # For the rest of libc++.
    done = shop.run(shop.link_alone(*flags, *parts, made, library, "-lstdc++"), seed, steps)
    counts = {name: int(count) for name, count in map(str.split, done.stdout.splitlines())}
    assert not done.stderr and all(counts.values()), done
