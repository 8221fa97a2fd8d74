#include "walk/chain.h"

#include "walk/places.h"

sm_chain sm_chain_at(const sm_registers *regs, const sm_walk_frame *frame, sm_location head)
{
    uint64_t size = frame->exit.cfa - frame->sp;
    sm_chain chain = {regs->memory,
                      {frame->sp, size},
                      sm_place_of(regs, frame->sp, head),
                      .links_left = size / sizeof(sm_chain_link)};
    chain.is_damaged = !sm_memory_read(chain.memory, chain.head, &chain.next, sizeof chain.next);
    return chain;
}

static bool is_in_frame(const sm_chain *chain, uint64_t address, uint64_t size)
{
    return sm_fits(address - chain->frame.start, size, chain->frame.size);
}

bool sm_next_in_chain(sm_chain *chain, sm_listed_run *run)
{
    if (chain->is_damaged || !chain->next)
        return false;
    sm_chain_link link;
    uint64_t address = chain->head + chain->next;
    chain->is_damaged = true;
    if (!chain->links_left-- || !is_in_frame(chain, address, sizeof link) ||
        !sm_memory_read(chain->memory, address, &link, sizeof link))
        return false;
    *run = link.run;
    run->first += chain->head;
    chain->next = link.older;
    chain->is_damaged =
        !run->stride || run->count > chain->frame.size ||
        (run->count && !is_in_frame(chain, run->first, (run->count - 1) * run->stride + 1));
    return !chain->is_damaged;
}
