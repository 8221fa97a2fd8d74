; Flag 2 lets a root stay in the argument register that brought it.
define i64 @hold(%gc %p) #0 gc "statepoint-example" {
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 2, i32 0, i32 0) [ "gc-live"(%gc %p) ]
  %p.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  %v = load i64, %gc %p.r
  ret i64 %v
}

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 1)
  %r = call i64 @hold(%gc %p)
  ret i64 %r
}
