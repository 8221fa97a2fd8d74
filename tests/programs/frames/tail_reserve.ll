; @grows collects while it keeps room for a larger tail call between its return address and the rest.
define tailcc i64 @many(%gc %p, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j, i64 %k) #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = load i64, %gc %p
  %sum = add i64 %v, %k
  ret i64 %sum
}

define tailcc i64 @grows(%gc %p) #0 gc "erlang" {
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(%gc %p) ]
  %p.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  %r = musttail call tailcc i64 @many(%gc %p.r, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10, i64 11)
  ret i64 %r
}

define i64 @run() "frame-pointer"="all" #0 gc "statepoint-example" {
  %x = call %gc @box(i64 100)
  %y = call %gc @box(i64 2000)
  %r = call tailcc i64 @grows(%gc %y)
  %v = load volatile i64, %gc %x
  %sum = add i64 %r, %v
  ret i64 %sum
}
