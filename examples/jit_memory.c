#include "jit_memory.h"

#include <llvm-c/OrcEE.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "semispace.h"

#define AREA_BYTES ((size_t)16 << 20)

typedef struct area {
    uint8_t *start;
    size_t used;
} area;

/* One object's memory. The two areas share a mapping, so that 32-bit offsets reach across. */
typedef struct object_memory {
    area code, data;
    sm_code *sections;
} object_memory;

static void *create_memory(void *latest)
{
    object_memory *memory = malloc(sizeof *memory);
    uint8_t *start =
        mmap(NULL, 2 * AREA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!memory || start == MAP_FAILED)
        gc_die("no memory for compiled code");
    *memory = (object_memory){{start, 0}, {start + AREA_BYTES, 0}, latest};
    *memory->sections = (sm_code){.size = sizeof(sm_code)};
    return memory;
}

static void destroy_memory(void *opaque)
{
    object_memory *memory = opaque;
    munmap(memory->code.start, 2 * AREA_BYTES);
    free(memory);
}

static uint8_t *take(area *from, size_t size, size_t alignment)
{
    size_t padding = alignment ? -(uintptr_t)(from->start + from->used) & (alignment - 1) : 0;
    if (padding + size > AREA_BYTES - from->used)
        gc_die("the compiled code is too large");
    uint8_t *section = from->start + from->used + padding;
    from->used += padding + size;
    return section;
}

static uint8_t *allocate_code(void *opaque, uintptr_t size, unsigned alignment, unsigned id,
                              const char *name)
{
    (void)id, (void)name;
    object_memory *memory = opaque;
    return take(&memory->code, size, alignment);
}

/*
 * The sections are still empty here, so only their places are noted. The size can include padding,
 * which libstackmap skips as long as it is zero, as fresh pages are.
 */
static uint8_t *allocate_data(void *opaque, uintptr_t size, unsigned alignment, unsigned id,
                              const char *name, LLVMBool read_only)
{
    (void)id, (void)read_only;
    object_memory *memory = opaque;
    uint8_t *section = take(&memory->data, size, alignment);
    if (strcmp(name, ".llvm_stackmaps") == 0) {
        memory->sections->map = section;
        memory->sections->map_size = size;
    } else if (strcmp(name, ".eh_frame") == 0) {
        memory->sections->eh_frame = section;
        memory->sections->eh_frame_size = size;
    }
    return section;
}

static LLVMBool finalize_memory(void *opaque, char **message)
{
    const area *code = &((object_memory *)opaque)->code;
    if (mprotect(code->start, AREA_BYTES, PROT_READ | PROT_EXEC) != 0) {
        *message = strdup("cannot make the code executable");
        return true;
    }
    __builtin___clear_cache((char *)code->start, (char *)code->start + code->used);
    return false;
}

static void ignore_termination(void *latest)
{
    (void)latest;
}

static LLVMOrcObjectLayerRef create_layer(void *latest, LLVMOrcExecutionSessionRef session,
                                          const char *triple)
{
    (void)triple;
    return LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(
        session, latest, create_memory, ignore_termination, allocate_code, allocate_data,
        finalize_memory, destroy_memory);
}

void jit_use_rtdyld(LLVMOrcLLJITBuilderRef builder, sm_code *latest)
{
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_layer, latest);
}
