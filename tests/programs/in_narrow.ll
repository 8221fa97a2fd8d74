; A bridge that keeps its object only as a 32-bit base and a 32-bit derived pointer.
; The strategy is "erlang" only because it accepts any address space.
%narrow = type ptr addrspace(270)
declare %narrow @llvm.experimental.gc.relocate.p270(token, i32, i32)

define i64 @through_narrow(ptr %callee, %gc %p, i64 %n) #0 gc "erlang" {
  %address = ptrtoint %gc %p to i32
  %field_address = add i32 %address, 16
  %base = inttoptr i32 %address to %narrow
  %field = inttoptr i32 %field_address to %narrow
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(i64 (%gc, i64)) %callee, i32 2, i32 0, %gc %p, i64 %n, i32 0, i32 0) [ "gc-live"(%narrow %base, %narrow %field) ]
  %r = call i64 @llvm.experimental.gc.result.i64(token %t)
  %base.r = call %narrow @llvm.experimental.gc.relocate.p270(token %t, i32 0, i32 0)
  %field.r = call %narrow @llvm.experimental.gc.relocate.p270(token %t, i32 0, i32 1)
  %base.i = ptrtoint %narrow %base.r to i32
  %field.i = ptrtoint %narrow %field.r to i32
  %base.p = inttoptr i32 %base.i to ptr
  %field.p = inttoptr i32 %field.i to ptr
  %v1 = load i64, ptr %base.p
  %v2 = load i64, ptr %field.p
  %s1 = add i64 %r, %v1
  %s2 = add i64 %s1, %v2
  ret i64 %s2
}
