; A vector of bases, a vector derived from it, and a vector derived from one scalar base.
; RESULT: 22210
declare <2 x %gc> @llvm.experimental.gc.relocate.v2p1(token, i32, i32)

define i64 @hold(%gc %a, %gc %b, %gc %base) #0 gc "statepoint-example" {
  %half = insertelement <2 x %gc> zeroinitializer, %gc %a, i32 0
  %bases = insertelement <2 x %gc> %half, %gc %b, i32 1
  %derived = getelementptr i64, <2 x %gc> %bases, <2 x i64> <i64 1, i64 2>
  %fields = getelementptr i64, %gc %base, <2 x i64> <i64 3, i64 4>
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(void ()) @gc_collect, i32 0, i32 0, i32 0, i32 0) [ "gc-live"(<2 x %gc> %bases, <2 x %gc> %derived, %gc %base, <2 x %gc> %fields) ]
  %bases.r = call <2 x %gc> @llvm.experimental.gc.relocate.v2p1(token %t, i32 0, i32 0)
  %derived.r = call <2 x %gc> @llvm.experimental.gc.relocate.v2p1(token %t, i32 0, i32 1)
  %fields.r = call <2 x %gc> @llvm.experimental.gc.relocate.v2p1(token %t, i32 2, i32 3)
  %v0 = call i64 @sum_lanes(<2 x %gc> %bases.r)
  %v1 = call i64 @sum_lanes(<2 x %gc> %derived.r)
  %v2 = call i64 @sum_lanes(<2 x %gc> %fields.r)
  %s1 = add i64 %v0, %v1
  %s2 = add i64 %s1, %v2
  ret i64 %s2
}

define i64 @sum_lanes(<2 x %gc> %lanes) "gc-leaf-function" {
  %p0 = extractelement <2 x %gc> %lanes, i32 0
  %p1 = extractelement <2 x %gc> %lanes, i32 1
  %v0 = load i64, %gc %p0
  %v1 = load i64, %gc %p1
  %sum = add i64 %v0, %v1
  ret i64 %sum
}

define i64 @run() #0 gc "statepoint-example" {
  %a = call %gc @box(i64 100)
  %b = call %gc @box(i64 1000)
  %c = call %gc @box(i64 10000)
  %r = call i64 @hold(%gc %a, %gc %b, %gc %c)
  ret i64 %r
}
