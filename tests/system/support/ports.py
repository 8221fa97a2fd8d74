"""What LLVM and the C library lack on each port. docs/platforms.md lists the same."""

BRIDGES = ["through_c", "through_saving_c", "through_realigned_c", "through_qsort",
           "through_raise", "through_alternate_stack", "through_fault"]

# By the port's build: a scan's status, and words of its message.
NO_UNWIND_DATA = ("SM_ERR_NO_UNWIND", "no unwind data", "sm_reenter")
REFUSED_BRIDGES = {
    "musl": dict.fromkeys(["through_qsort", "through_raise", "through_alternate_stack"],
                          NO_UNWIND_DATA),
    "windows": {"through_fault": NO_UNWIND_DATA},  # Wine's dispatcher has none.
    **dict.fromkeys(["macos-x86_64", "macos-arm64"],
                    {"through_raise": ("SM_ERR_INTERRUPTED", "on macOS", "signal")}),
}


def bridges_of(target, with_refused=False):
    lacking = ["through_alternate_stack"] * (not target.is_elf)
    lacking += ["through_fault"] * target.is_macos
    lacking += [] if with_refused else REFUSED_BRIDGES.get(target.build.name, [])
    return [bridge for bridge in BRIDGES if bridge not in lacking]


def has_narrow_pointers(config):
    """That is, a 32-bit address space."""
    return config.target.cpu == "x86_64" or (config.target.cpu == "aarch64" and config.llvm >= 22)


def llc_refuses(shop, text, *flags, **options):
    """What llc says of a program that it cannot compile."""
    try:
        shop.compile(text, *flags, **options)
    except AssertionError as failure:
        assert "/llc-" in str(failure).split()[0]
        return str(failure)
    raise AssertionError("llc now compiles this, so test it")


def loses_growing_arguments(config):
    """Those of a tail call that has more on the stack than its caller. Or else it crashes."""
    return config.target.is_windows or (config.target.cpu == "x86_64" and config.llvm >= 22)
