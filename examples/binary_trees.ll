; The binary-trees workload, as a front end would emit it for binary_trees.lang.
;
; GC pointers are `ptr addrspace(1)`, and each function says gc "stackmap". The pass does the rest:
; it turns each call that may collect into a statepoint, which lists the pointers live across it.

%node = type { ptr addrspace(1), ptr addrspace(1), i64 }

declare ptr addrspace(1) @gc_alloc(i64, i64)

; A full tree. Each node holds its height.
define internal ptr addrspace(1) @build(i64 %height) gc "stackmap" !dbg !3 {
entry:
  %node = call ptr addrspace(1) @gc_alloc(i64 2, i64 3), !dbg !DILocation(line: 4, scope: !3)
  %value = getelementptr %node, ptr addrspace(1) %node, i64 0, i32 2
  store i64 %height, ptr addrspace(1) %value
  %below = sub i64 %height, 1
  %is_leaf = icmp eq i64 %below, 0
  br i1 %is_leaf, label %done, label %children

children:
  ; %field points into the node while a subtree is built: a derived pointer.
  %field = phi ptr addrspace(1) [ %node, %entry ], [ %next_field, %children ]
  %left = phi i1 [ true, %entry ], [ false, %children ]
  %child = call ptr addrspace(1) @build(i64 %below), !dbg !DILocation(line: 7, scope: !3)
  store ptr addrspace(1) %child, ptr addrspace(1) %field
  %next_field = getelementptr ptr addrspace(1), ptr addrspace(1) %field, i64 1
  br i1 %left, label %children, label %done

done:
  ret ptr addrspace(1) %node
}

define internal i64 @sum(ptr addrspace(1) %node) gc "stackmap" !dbg !4 {
entry:
  %is_empty = icmp eq ptr addrspace(1) %node, null
  br i1 %is_empty, label %empty, label %inner

empty:
  ret i64 0

inner:
  %left = load ptr addrspace(1), ptr addrspace(1) %node
  %left_sum = call i64 @sum(ptr addrspace(1) %left), !dbg !DILocation(line: 12, scope: !4)
  %right_field = getelementptr %node, ptr addrspace(1) %node, i64 0, i32 1
  %right = load ptr addrspace(1), ptr addrspace(1) %right_field
  %right_sum = call i64 @sum(ptr addrspace(1) %right), !dbg !DILocation(line: 12, scope: !4)
  %value_field = getelementptr %node, ptr addrspace(1) %node, i64 0, i32 2
  %value = load i64, ptr addrspace(1) %value_field
  %below = add i64 %left_sum, %right_sum
  %total = add i64 %below, %value
  ret i64 %total
}

; Keeps one tree of this height alive while it builds and drops one of each height up to that.
; Returns the sum over all their nodes.
define i64 @binary_trees(i64 %tallest) gc "stackmap" !dbg !5 {
entry:
  %kept = call ptr addrspace(1) @build(i64 %tallest), !dbg !DILocation(line: 16, scope: !5)
  br label %loop

loop:
  %height = phi i64 [ 1, %entry ], [ %taller, %loop ]
  %so_far = phi i64 [ 0, %entry ], [ %more, %loop ]
  %tree = call ptr addrspace(1) @build(i64 %height), !dbg !DILocation(line: 19, scope: !5)
  %tree_sum = call i64 @sum(ptr addrspace(1) %tree), !dbg !DILocation(line: 20, scope: !5)
  %more = add i64 %so_far, %tree_sum
  %taller = add i64 %height, 1
  %finished = icmp ugt i64 %taller, %tallest
  br i1 %finished, label %done, label %loop

done:
  %kept_sum = call i64 @sum(ptr addrspace(1) %kept), !dbg !DILocation(line: 22, scope: !5)
  %total = add i64 %more, %kept_sum
  ret i64 %total
}

; Optional: with a line for each call, smdump can say where a safepoint is.
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
!1 = !DIFile(filename: "examples/binary_trees.lang", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "build", file: !1, line: 3, type: !6, unit: !0)
!4 = distinct !DISubprogram(name: "sum", file: !1, line: 11, type: !6, unit: !0)
!5 = distinct !DISubprogram(name: "binary_trees", file: !1, line: 15, type: !6, unit: !0)
!6 = !DISubroutineType(types: !{})
