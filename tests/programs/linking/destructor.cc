// A shared object whose global's destructor calls managed code.
#include <cinttypes>
#include <cstdio>

extern "C" uint64_t entry();

static struct Global {
    ~Global()
    {
        std::printf("%" PRIu64 "\n", entry());
    }
} global;
