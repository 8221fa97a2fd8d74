; A pointer that va_arg gives is live across a call.
; RESULT: 42
; ONLY: x86_64
declare void @llvm.va_start(ptr)
@result = global i64 0

define void @take(i64 %count, ...) #0 gc "stackmap" {
  %list = alloca [24 x i8], align 16
  call void @llvm.va_start(ptr %list)
  %box = va_arg ptr %list, %gc
  call void @gc_collect()
  %number = load i64, %gc %box
  store i64 %number, ptr @result
  ret void
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 42)
  call void (i64, ...) @take(i64 1, %gc %box)
  %number = load i64, ptr @result
  ret i64 %number
}
