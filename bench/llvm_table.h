/* What a runtime without libstackmap would do: LLVM's StackMapParser fills a hash map. */
#ifndef BENCH_LLVM_TABLE_H
#define BENCH_LLVM_TABLE_H

#include <stackmap.h>

SM_BEGIN_DECLS

/* These build a table of each blob, note the time, free it, and return its number of records. */
typedef size_t llvm_table_fn(const sm_blob *blobs, size_t count, void (*built)(void));

llvm_table_fn fill_dense_map;     /* Sized beforehand, with all offsets in one array. */
llvm_table_fn fill_unordered_map; /* Sized beforehand, with a vector for each record. */

SM_END_DECLS

#endif
