#ifndef SM_BASE_HEX_H
#define SM_BASE_HEX_H

#include "base/memory.h"

#include <stdio.h>

#define SM_LONGEST_HEX 64

typedef struct sm_hex {
    char text[2 * SM_LONGEST_HEX + 1];
} sm_hex;

/* A build ID as text, cut if it is very long; "none" if it is empty. */
static inline sm_hex sm_hex_of(sm_bytes bytes)
{
    sm_hex hex = {"none"};
    for (size_t i = 0; i < sm_min(bytes.size, SM_LONGEST_HEX); i++)
        sprintf(hex.text + 2 * i, "%02x", bytes.data[i]);
    return hex;
}

#endif
