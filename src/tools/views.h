/* smdump's views of one object. With --json each writes members of the object that is open. */
#ifndef SM_TOOLS_VIEWS_H
#define SM_TOOLS_VIEWS_H

#include "tools/subject.h"

void show_map(subject *shown);
void show_stats(subject *shown);
void show_findings(subject *shown);

/* Also for --lookup. Returns how many records passed the filters. */
size_t show_safepoints(subject *shown);

/* --pid and --core, which have threads in place of files. False if anything failed. */
bool show_roots(const request *asked);

/* --coverage and --merge-to. False if anything failed. */
bool show_coverage(const request *asked);

#endif
