#ifndef TESTS_MACOS_HOST_H
#define TESTS_MACOS_HOST_H

/* The Linux function of that name. Without a prototype its arguments all go in registers. */
#define HOST(type, name)           \
    ({                             \
        extern type host_##name(); \
        host_##name;               \
    })

#endif
