; Undef and poison roots beside one that moves.
; RESULT: 42
@sink = global %gc null

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 42)
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(%gc undef, %gc poison, %gc %p) ]
  %undef = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  %poison = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 1, i32 1)
  %p.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 2, i32 2)
  store volatile %gc %undef, ptr @sink
  store volatile %gc %poison, ptr @sink
  %v = load i64, %gc %p.r
  ret i64 %v
}
