/* Puts each layout in the smallest form that holds it, and keeps the rules and stored layouts. */
#ifndef SM_TABLE_ENCODER_H
#define SM_TABLE_ENCODER_H

#include "table/pool.h"
#include "table/table.h"

/* A zeroed one is empty. */
typedef struct sm_encoder {
    sm_pool rules, layouts;
} sm_encoder;

/* Room for any packed layout. */
typedef union sm_packed_buffer {
    sm_packed_layout packed;
    uint8_t bytes[sizeof(sm_packed_layout) + SM_MAX_PRESERVED + SM_MOST_PACKED_SLOTS +
                  2 * SM_MOST_PACKED_DERIVED];
} sm_packed_buffer;

sm_status sm_encode_rule(sm_encoder *encoder, const sm_call_rule *call, uint32_t *number,
                         sm_error *err);

/* Whether the kernel can leave a frame by this rule, and if so as which kind. Else SM_GENERAL. */
sm_entry_kind sm_kernel_kind(const sm_arch *arch, const sm_rule *rule);

/* These set `*layout` to the upper half of an entry. */
sm_status sm_encode_general(sm_encoder *encoder, const sm_arch *arch,
                            const sm_general_layout *general, uint32_t *layout, sm_error *err);
sm_status sm_encode_packed(sm_encoder *encoder, const sm_packed_layout *packed, uint32_t *layout,
                           sm_error *err);

/* The layout of any entry but a general one. */
void sm_decode_to_packed(const sm_table_view *view, sm_entry entry, sm_packed_buffer *buffer);

void sm_encoder_fini(sm_encoder *encoder);

#endif
