; Roots in and beyond a frame that spills its unnamed arguments.
; RESULT: 357
declare void @llvm.va_start(ptr)

define i64 @variadic(%gc %p, ...) #0 gc "statepoint-example" {
  %list = alloca [4 x i64]
  call void @llvm.va_start(ptr %list)
  call void @escape(ptr %list)
  %b = call %gc @box(i64 50)
  call void @gc_collect()
  %v = load i64, %gc %p
  %w = load i64, %gc %b
  %sum = add i64 %v, %w
  ret i64 %sum
}

define i64 @run() #0 gc "statepoint-example" {
  %a = call %gc @box(i64 300)
  %b = call %gc @box(i64 7)
  ; A statepoint cannot make a variadic call that has a result.
  %callee = call i64 @opaque(i64 ptrtoint (ptr @variadic to i64))
  %pointer = inttoptr i64 %callee to ptr
  %r = call i64 %pointer(%gc %b, i64 1)
  %v = load i64, %gc %a
  %sum = add i64 %r, %v
  ret i64 %sum
}
