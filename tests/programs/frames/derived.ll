; Derived pointers: two that share a base which has no pair of its own, one far before its object,
; one past its end, and one derived from null, which must stay where it is.
@outside = global [2 x i64] [i64 0, i64 50000]

define i64 @hold(%gc %a, %gc %a1, %gc %a7, %gc %b, %gc %before, %gc %after, %gc %fixed) #0 gc "statepoint-example" {
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(%gc %a, %gc %a1, %gc %a7, %gc %b, %gc %before, %gc %after, %gc null, %gc %fixed) ]
  %a1.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 1)
  %a7.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 2)
  %before.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 3, i32 4)
  %b.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 3, i32 3)
  %after.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 3, i32 5)
  %fixed.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 6, i32 7)
  %b2 = getelementptr i64, %gc %before.r, i64 1000002
  %b3 = getelementptr i64, %gc %after.r, i64 -5
  %v0 = load i64, %gc %a1.r
  %v1 = load i64, %gc %a7.r
  %v2 = load i64, %gc %b.r
  %v3 = load i64, %gc %b2
  %v4 = load i64, %gc %b3
  %v5 = load i64, %gc %fixed.r
  %s1 = add i64 %v0, %v1
  %s2 = add i64 %s1, %v2
  %s3 = add i64 %s2, %v3
  %s4 = add i64 %s3, %v4
  %s5 = add i64 %s4, %v5
  ret i64 %s5
}

define i64 @run() #0 gc "statepoint-example" {
  %a = call %gc @box(i64 100)
  %b = call %gc @box(i64 1000)
  %a1 = getelementptr i64, %gc %a, i64 1
  %a7 = getelementptr i64, %gc %a, i64 7
  %before = getelementptr i64, %gc %b, i64 -1000000
  %after = getelementptr i64, %gc %b, i64 8
  %fixed = getelementptr i8, %gc null, i64 ptrtoint (ptr getelementptr (i64, ptr @outside, i64 1) to i64)
  %r = call i64 @hold(%gc %a, %gc %a1, %gc %a7, %gc %b, %gc %before, %gc %after, %gc %fixed)
  ret i64 %r
}
