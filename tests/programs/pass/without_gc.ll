; A function that names no collector holds a GC pointer across calls, in a value and in a local.
; RESULT: 42
define i64 @run() #0 {
  %local = alloca %gc
  %first = call %gc @box(i64 40)
  store %gc %first, ptr %local
  call void @escape(ptr %local)
  %second = call %gc @box(i64 2)
  call void @gc_collect()
  %again = load %gc, ptr %local
  %a = load i64, %gc %again
  %b = load i64, %gc %second
  %sum = add i64 %a, %b
  ret i64 %sum
}
