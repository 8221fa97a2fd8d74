; The profile says that the call without a record never runs, so LLVM would move it elsewhere.
define i64 @run() #0 gc "statepoint-example" !prof !{!"function_entry_count", i64 500} {
  %p = call %gc @box(i64 1)
  %n = call i64 @opaque(i64 1)
  %is_rare = icmp eq i64 %n, 1
  br i1 %is_rare, label %rare, label %done, !prof !{!"branch_weights", i32 0, i32 500}
rare:
  call void @gc_collect() "gc-leaf-function"
  br label %done
done:
  %v = load volatile i64, %gc %p
  ret i64 %v
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"ProfileSummary", !{
  !{!"ProfileFormat", !"InstrProf"}, !{!"TotalCount", i64 1000}, !{!"MaxCount", i64 500},
  !{!"MaxInternalCount", i64 500}, !{!"MaxFunctionCount", i64 500}, !{!"NumCounts", i64 2},
  !{!"NumFunctions", i64 1},
  !{!"DetailedSummary", !{!{i32 10000, i64 500, i32 1}, !{i32 999999, i64 50, i32 2}}}}}
