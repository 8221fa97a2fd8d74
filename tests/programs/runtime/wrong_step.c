/* Gives the index false unwind data for a function whose true data libunwind will read. */
#include "support/collector.h"
#include "support/writer.h"

#include <stdlib.h>

uint64_t wrongly_described(void (*callee)(void));

__asm__(".text\n"
        "wrongly_described: .cfi_startproc\n"
        "  sub $24, %rsp; .cfi_adjust_cfa_offset 24\n"
        "  call *%rdi\n"
        "  add $24, %rsp; .cfi_adjust_cfa_offset -24\n"
        "  ret; .cfi_endproc\n");

int main(void)
{
    gc_start((sm_index_options){.flags = SM_INDEX_VERIFY}, true);
    writer eh_frame = {0};
    put_cie(&eh_frame);
    put_simple_fde(&eh_frame, (uintptr_t)wrongly_described, 11,
                   &(test_row){.cfa_column = SM_NATIVE_ARCH->sp_column, .cfa_offset = 16});
    sm_code code = {.size = sizeof code,
                    .eh_frame = eh_frame.bytes.items,
                    .eh_frame_size = eh_frame.bytes.count,
                    .is_foreign = true};
    sm_error err;
    gc_require(sm_index_add(gc_index, &code, NULL, &err), &err);
    wrongly_described(gc_collect);
    return EXIT_SUCCESS;
}
