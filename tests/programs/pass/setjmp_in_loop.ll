; One setjmp runs three times, each before a new alloca. A jump to the second keeps one alloca.
; RESULT: 42
; NOT: windows: its setjmp takes other arguments
; SHOWS: run
@buffers = global [3 x [64 x i64]] zeroinitializer, align 16
@cells = global [3 x ptr] zeroinitializer
declare i32 @_setjmp(ptr) returns_twice "gc-leaf-function"
declare void @_longjmp(ptr, i32) noreturn

define i64 @run() #0 gc "stackmap" {
entry:
  %three = call i64 @opaque(i64 3)
  br label %loop
loop:
  %round = phi i64 [ 0, %entry ], [ %next, %body ]
  %buffer = getelementptr [64 x i64], ptr @buffers, i64 %round
  %jumped = call i32 @_setjmp(ptr %buffer)
  %is_first = icmp eq i32 %jumped, 0
  br i1 %is_first, label %body, label %catch
body:
  %cell = alloca %gc, i64 %three
  %place = getelementptr ptr, ptr @cells, i64 %round
  store ptr %cell, ptr %place
  %box = call %gc @box(i64 42)
  store %gc %box, ptr %cell
  %next = add i64 %round, 1
  %goes_on = icmp ult i64 %next, %three
  br i1 %goes_on, label %loop, label %throw
throw:
  call void @_longjmp(ptr getelementptr ([64 x i64], ptr @buffers, i64 1), i32 1)
  unreachable
catch:
  call void @gc_collect()
  %first = load ptr, ptr @cells
  %kept = load %gc, ptr %first
  %number = load i64, %gc %kept
  ret i64 %number
}
