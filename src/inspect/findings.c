#include "inspect/findings.h"

#include "compile/frame_checks.h"
#include "compile/roots.h"
#include "inspect/file_module.h"
#include "object/coff.h"

#include <elf.h>

enum {
    TAIL_CONVENTION = 18,
    SWIFT_TAIL_CONVENTION = 20
};

void sm_report_object(const sm_checker *check, const char *code, bool is_error, const char *message)
{
    check->report(&(sm_finding){.code = code, .message = message, .is_error = is_error},
                  check->data);
}

void sm_report_function(const sm_checker *check, const char *code, bool is_error, uint64_t function,
                        uint64_t address, const char *message)
{
    check->report(&(sm_finding){code, message, function, address, true, is_error}, check->data);
}

/* An option of the whole index settles these, so one function stands for all. */
static void warn_once(const sm_checker *check, bool *has_warned, const char *code,
                      uint64_t function, uint64_t address, const char *message)
{
    if (!*has_warned)
        sm_report_function(check, code, false, function, address, message);
    *has_warned = true;
}

static void check_compacted(const sm_checker *check)
{
    const sm_object *object = check->object;
    if (object->has_plain_map)
        sm_report_object(check, "not-indexed", true, SM_MIXED_LINK);
    else if (!object->info.is_relocatable && !object->prebuilt.data)
        sm_report_object(check, "not-indexed", true, SM_NOT_INDEXED);
}

void sm_check_linking(const sm_checker *check)
{
    const sm_object *object = check->object;
    if (object->room.is_present || object->is_compacted) {
        check_compacted(check);
        return;
    }
    if (!object->maps.count && !object->info.is_relocatable)
        sm_report_object(
            check, "no-map", true,
            object->info.kind == SM_OBJECT_MACH_O
                ? "there is no stack map; if the code has statepoints, -dead_strip drops it "
                  "unless each module has the assembly `.no_dead_strip __LLVM_StackMaps`"
                : "there is no stack map; " SM_NO_MAP_CAUSES
                  ", and stripping the section headers hides it");
    if (object->info.kind == SM_OBJECT_COFF && object->info.cpu == SM_CPU_X86_64 &&
        object->info.is_relocatable && object->maps.count &&
        !sm_object_find_section(object, SM_COFF_KEEPER_SECTION))
        sm_report_object(check, "needs-smprep", false,
                         "GNU ld's --gc-sections would drop this object's map, and lld-link may "
                         "fold functions whose records differ; run smprep on the object");
    if (object->info.kind != SM_OBJECT_ELF || !object->maps.count)
        return;

    const sm_elf *elf = &object->elf.header;
    uint64_t flags = UINT64_MAX;
    for (size_t i = 0; i < object->maps.count; i++)
        flags &= object->sections.items[object->map_sections.items[i]].flags;
    if (elf->type == ET_REL && (~flags & (SHF_WRITE | SM_SHF_GNU_RETAIN) || !elf->os_abi))
        sm_report_object(check, "needs-smprep", true,
                         "--gc-sections would drop this object's map, and a PIE would need text "
                         "relocations for it; run smprep on the object");
    else if (!(flags & SHF_ALLOC))
        sm_report_object(check, "no-map", true,
                         "the map is not loaded; link it as an allocated section");
    else if (!(flags & SHF_WRITE) && object->elf.has_text_relocations)
        sm_report_object(check, "text-relocations", true,
                         "the map is read-only and needs text relocations, which hardened systems "
                         "refuse; run smprep on the objects before linking");
    else if (!(flags & SHF_WRITE) && elf->type == ET_DYN)
        sm_report_object(
            check, "text-relocations", true,
            "the map is read-only in a position-independent file, so its addresses are "
            "never relocated; run smprep on the objects before linking");
}

static void note_refusal(sm_observer *observer, uint64_t function, uint64_t address,
                         const sm_error *refusal)
{
    static const char *const codes[] = {
        [SM_ERR_MALFORMED] = "malformed",         [SM_ERR_AMBIGUOUS] = "ambiguous",
        [SM_ERR_CONFLICT] = "conflict",           [SM_ERR_NO_UNWIND] = "no-unwind",
        [SM_ERR_LOST_REGISTER] = "lost-register",
    };
    const char *code = refusal->status < SM_COUNT(codes) ? codes[refusal->status] : NULL;
    sm_report_function((sm_checker *)observer, code ? code : "unsupported", true, function, address,
                       refusal->message);
}

static void note_statepoint(sm_observer *observer, const sm_call_site *site,
                            const sm_general_layout *layout)
{
    sm_checker *check = (sm_checker *)observer;
    uint64_t function = site->function;
    const sm_arch *arch = sm_object_arch(check->object);
    uint64_t id = site->record->id;
    if (id == SM_UNREWRITTEN_ID)
        warn_once(check, &check->has_unrewritten, "not-rewritten", function, site->address.value,
                  SM_UNREWRITTEN ", unless this function has no GC pointers");
    else if (id != SM_DEFAULT_STATEPOINT_ID && id != SM_UNPROFILED_STATEPOINT_ID)
        warn_once(check, &check->has_custom_id, "custom-id", function, site->address.value,
                  "a record has the shape of a statepoint but not the default ID; registration "
                  "needs SM_INDEX_STATEPOINTS_BY_SHAPE or a classify callback");
    if (sm_has_narrow_root(layout))
        warn_once(check, &check->has_narrow, "narrow-root", function, site->address.value,
                  "a root is 32 bits wide; registration needs visit_narrow");
    if (sm_has_stack_object(layout))
        warn_once(check, &check->has_object, "stack-object", function, site->address.value,
                  "an object on the stack is live; registration needs visit_object");

    if ((site->statepoint->calling_convention != TAIL_CONVENTION &&
         site->statepoint->calling_convention != SWIFT_TAIL_CONVENTION) ||
        check->last_tail_caller == function)
        return;
    bool is_realigned = site->stack_size == SM_DYNAMIC_STACK_SIZE;
    if (site->rule->cfa_column == arch->sp_column ||
        (is_realigned && sm_record_counts_from_sp(arch, site->record))) {
        check->last_tail_caller = function;
        sm_report_function(
            check, "tail-call", true, function, site->address.value,
            is_realigned ? "a callee's tail call can move the stack pointer that this "
                           "over-aligned frame's roots count from; make the call from a "
                           "function without over-aligned locals"
                         : "a callee's tail call can move the stack pointer, and this function "
                           "has no frame pointer; give it \"frame-pointer\"=\"all\"");
    }
}

sm_checker sm_checker_for(const sm_object *object, sm_finding_fn *report, void *data)
{
    return (sm_checker){{note_statepoint, note_refusal}, object, report, .data = data};
}
