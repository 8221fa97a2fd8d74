; A base and a derived pointer are live across setjmp, and move before its second return.
; RESULT: 42
; NOT: windows: its setjmp takes other arguments
; SHOWS: run
@buffer = global [64 x i64] zeroinitializer, align 16
declare i32 @_setjmp(ptr) returns_twice "gc-leaf-function"
declare void @_longjmp(ptr, i32) noreturn

define void @fail() #0 gc "stackmap" {
  call void @gc_collect()
  call void @_longjmp(ptr @buffer, i32 1)
  unreachable
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 20)
  %index = call i64 @opaque(i64 2)
  %field = getelementptr i64, %gc %box, i64 %index
  %jumped = call i32 @_setjmp(ptr @buffer)
  %is_first = icmp eq i32 %jumped, 0
  br i1 %is_first, label %try, label %catch
try:
  call void @fail()
  ret i64 0
catch:
  %a = load i64, %gc %box
  %b = load i64, %gc %field
  %sum = add i64 %a, %b
  ret i64 %sum
}
