/* What happened to a process, before its stacks; and the verdict, after them. */
#ifndef SM_TOOLS_TRIAGE_TEXT_H
#define SM_TOOLS_TRIAGE_TEXT_H

#include <stackmap/triage.h>

/* These print nothing if there is nothing to say. */
void put_crash(const sm_triage *triage);
void put_verdict(const sm_triage *triage, sm_cpu cpu);

/* The members "crash" and "verdict". */
void json_triage(const sm_triage *triage, sm_cpu cpu);

#endif
