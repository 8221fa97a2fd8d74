#include "table/encoder.h"

static sm_status keep(sm_pool *pool, const void *bytes, size_t size, size_t alignment,
                      size_t *offset, sm_error *err)
{
    if (pool->bytes.count + alignment + size > SM_LARGEST_LAYOUTS)
        return SM_FAIL(err, SM_ERR_LIMIT, 0, "the distinct frame layouts take over 2 GB");
    *offset = sm_pool_add(pool, bytes, size, alignment);
    return *offset == SIZE_MAX ? SM_OUT_OF_MEMORY(err) : SM_OK;
}

sm_status sm_encode_rule(sm_encoder *encoder, const sm_call_rule *call, uint32_t *number,
                         sm_error *err)
{
    size_t offset;
    SM_TRY(keep(&encoder->rules, call, sizeof *call, _Alignof(sm_call_rule), &offset, err));
    *number = (uint32_t)(offset / sizeof *call);
    return SM_OK;
}

sm_entry_kind sm_kernel_kind(const sm_arch *arch, const sm_rule *rule)
{
    if (rule->prologue || rule->ra_offset >= 0 || rule->ra_offset % SM_WORD ||
        (arch->call_pushes && rule->ra_offset != -arch->call_pushes))
        return SM_GENERAL;
    if (rule->cfa_column == arch->sp_column)
        return SM_BY_SP;
    /* The caller's frame pointer lies just below the return address. */
    bool has_frame_record =
        rule->cfa_column == SM_FP_COLUMN && rule->saved & SM_BIT(SM_FP_COLUMN) &&
        rule->saved_at[SM_FP_COLUMN] == rule->ra_offset - SM_WORD &&
        (arch->fp_points_to_saved_fp ? rule->cfa_offset == SM_WORD - rule->ra_offset
                                     : rule->cfa_offset % SM_WORD == 0);
    return has_frame_record ? SM_BY_FP : SM_GENERAL;
}

sm_status sm_encode_packed(sm_encoder *encoder, const sm_packed_layout *packed, uint32_t *layout,
                           sm_error *err)
{
    /* Slots are in rising order. */
    size_t last_word =
        packed->slot_count ? packed->first_word + packed->places[packed->slot_count - 1] : 0;
    if (!packed->root_columns && !packed->derived_count && last_word < SM_MASK_WORDS &&
        packed->rule < SM_ENTRY_RULES && packed->words <= SM_MOST_ENTRY_WORDS) {
        uint32_t mask = 0;
        for (size_t i = 0; i < packed->slot_count; i++)
            mask |= 1U << (packed->first_word + packed->places[i]);
        *layout = sm_layout_in_entry(packed->kind, packed->rule, packed->words, mask);
        return SM_OK;
    }
    size_t offset;
    SM_TRY(
        keep(&encoder->layouts, packed, sm_packed_size(packed), SM_LAYOUT_ALIGNMENT, &offset, err));
    *layout = sm_layout_at(SM_PACKED, offset);
    return SM_OK;
}

void sm_decode_to_packed(const sm_table_view *view, sm_entry entry, sm_packed_buffer *buffer)
{
    sm_packed_layout *packed = &buffer->packed;
    if (sm_entry_kind_of(entry) == SM_PACKED) {
        const sm_packed_layout *stored = (const void *)(view->layouts + sm_entry_offset(entry));
        memcpy(buffer, stored, sm_packed_size(stored));
        return;
    }
    *packed = (sm_packed_layout){.rule = (uint16_t)sm_entry_rule(entry),
                                 .words = (uint16_t)sm_entry_words(entry),
                                 .kind = sm_entry_kind_of(entry)};
    for (uint64_t mask = sm_entry_mask(entry); mask;)
        packed->places[packed->slot_count++] = (uint8_t)sm_pop_bit(&mask);
}

/* The stack slots among a layout's roots. */
typedef struct slot_range {
    int reg; /* They all count from this one; -1 if there is none. */
    int64_t lowest, highest;
} slot_range;

static bool survey_slots(const sm_general_layout *general, slot_range *slots)
{
    *slots = (slot_range){-1, INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < (size_t)general->base_count + general->derived_count; i++) {
        const sm_general_root *root = &general->roots[i];
        if (root->size != SM_WORD || root->offset % SM_WORD)
            return false;
        if (root->kind == SM_LOCATION_REGISTER)
            continue;
        if (slots->reg >= 0 && slots->reg != root->reg)
            return false;
        slots->reg = root->reg;
        slots->lowest = root->offset < slots->lowest ? root->offset : slots->lowest;
        slots->highest = root->offset > slots->highest ? root->offset : slots->highest;
    }
    if (slots->reg < 0)
        slots->lowest = slots->highest = 0;
    return slots->highest - slots->lowest < SM_FIRST_REGISTER_PLACE * SM_WORD;
}

/* Sets `words` and `first_word`, so that place 0 is the lowest slot. */
static bool choose_origin(const sm_arch *arch, const sm_call_rule *call, uint32_t frame_size,
                          slot_range slots, sm_packed_layout *packed)
{
    const sm_rule *rule = &call->rule;
    int64_t below_cfa = frame_size, first = slots.lowest;
    if (slots.reg == arch->register_of[SM_FP_COLUMN] && packed->kind == SM_BY_FP) {
        /* Such a slot must lie in the frame, which is all that the kernel holds to the bounds. */
        if (call->sp_from_cfa || slots.highest >= rule->cfa_offset)
            return false;
        below_cfa = rule->cfa_offset - slots.lowest;
        first = 0;
    } else if (slots.reg >= 0 && slots.reg != arch->register_of[arch->sp_column]) {
        return false;
    }
    packed->words = (uint16_t)(below_cfa / SM_WORD);
    packed->first_word = (uint16_t)(first / SM_WORD);
    return packed->words * SM_WORD == below_cfa && packed->first_word * SM_WORD == first &&
           (packed->kind == SM_BY_FP || below_cfa >= -rule->ra_offset);
}

static bool pack(const sm_arch *arch, const sm_call_rule *call, const sm_general_layout *general,
                 sm_packed_layout *packed)
{
    slot_range slots;
    *packed = (sm_packed_layout){.rule = (uint16_t)general->rule,
                                 .kind = sm_kernel_kind(arch, &call->rule),
                                 .derived_count = (uint8_t)general->derived_count};
    if (packed->kind == SM_GENERAL || general->rule > UINT16_MAX || general->object_count ||
        general->run_count || call->flags & SM_EXPOSES_SLOTS ||
        general->base_count > SM_MOST_PACKED_SLOTS ||
        general->derived_count > SM_MOST_PACKED_DERIVED || !survey_slots(general, &slots) ||
        !choose_origin(arch, call, general->frame_size, slots, packed))
        return false;

    uint8_t *place = packed->places;
    for (size_t i = 0; i < (size_t)general->base_count + general->derived_count; i++) {
        const sm_general_root *root = &general->roots[i];
        bool in_register = root->kind == SM_LOCATION_REGISTER;
        unsigned column = sm_arch_known_column(arch, root->reg);
        packed->root_columns |= in_register ? (uint16_t)SM_BIT(column) : 0;
        *place++ = (uint8_t)(in_register ? SM_FIRST_REGISTER_PLACE + column
                                         : (root->offset - slots.lowest) / SM_WORD);
        if (i >= general->base_count)
            *place++ = packed->places[root->base];
        else if (in_register)
            packed->register_count++;
        else
            packed->slot_count++;
    }
    return true;
}

sm_status sm_encode_general(sm_encoder *encoder, const sm_arch *arch,
                            const sm_general_layout *general, uint32_t *layout, sm_error *err)
{
    const sm_call_rule *call = (const sm_call_rule *)encoder->rules.bytes.items + general->rule;
    sm_packed_buffer buffer;
    if (pack(arch, call, general, &buffer.packed))
        return sm_encode_packed(encoder, &buffer.packed, layout, err);
    size_t offset;
    SM_TRY(keep(&encoder->layouts, general, sm_general_size(general), _Alignof(sm_general_layout),
                &offset, err));
    *layout = sm_layout_at(SM_GENERAL, offset);
    return SM_OK;
}

void sm_encoder_fini(sm_encoder *encoder)
{
    sm_pool_fini(&encoder->rules);
    sm_pool_fini(&encoder->layouts);
}
