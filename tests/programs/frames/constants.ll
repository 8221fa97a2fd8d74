; Roots that are null, small and large integers, and a global, beside one that moves.
; RESULT: 4294974612
@object = addrspace(1) global i64 7000

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 300)
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(%gc null, %gc inttoptr (i64 16 to %gc), %gc inttoptr (i64 4294967296 to %gc), %gc @object, %gc %p) ]
  %null = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  %small = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 1, i32 1)
  %large = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 2, i32 2)
  %global = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 3, i32 3)
  %p.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 4, i32 4)
  %v0 = ptrtoint %gc %null to i64
  %v1 = ptrtoint %gc %small to i64
  %v2 = ptrtoint %gc %large to i64
  %v3 = load i64, %gc %global
  %v4 = load i64, %gc %p.r
  %s1 = add i64 %v0, %v1
  %s2 = add i64 %s1, %v2
  %s3 = add i64 %s2, %v3
  %s4 = add i64 %s3, %v4
  ret i64 %s4
}
