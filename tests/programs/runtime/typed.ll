declare void @inspect()
declare void @llvm.experimental.stackmap(i64, i32, ...)

; Three objects and a derived pointer, each of which points to another number.
define i64 @typed() #0 gc "statepoint-example" {
  %local = alloca i64
  store volatile i64 77, ptr %local
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 500, i32 0, ptr %local)
  %a = call %gc @box_in_place(i64 10)
  %b = call %gc @box_in_place(i64 20)
  %c = call %gc @box_in_place(i64 30)
  %one = call i64 @opaque(i64 1) "gc-leaf-function"
  %field = getelementptr i64, %gc %a, i64 %one
  %t = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 2882400000, i32 0, ptr elementtype(void ()) @inspect, i32 0, i32 0, i32 0, i32 0) [ DEOPT "gc-live"(%gc %a, %gc %b, %gc %c, %gc %field) ]
  %b.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 1, i32 1)
  %a.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 0)
  %field.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 0, i32 3)
  %c.r = call %gc @llvm.experimental.gc.relocate.p1(token %t, i32 2, i32 2)
  %v1 = load volatile i64, %gc %a.r
  %v2 = load volatile i64, %gc %b.r
  %v3 = load volatile i64, %gc %c.r
  %v4 = load volatile i64, %gc %field.r
  ret i64 %v4
}

define void @neighbour() #0 {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 501, i32 0)
  ret void
}

declare %gc @box_in_place(i64) "gc-leaf-function"
