; As a simple front end writes: locals in allocas, one of them interior, and a branch never taken.
; RESULT: 42
; SHOWS: root no-run
define i64 @run() #0 gc "stackmap" {
entry:
  %cursor = alloca %gc
  %is_tracing = alloca i64
  store i64 0, ptr %is_tracing
  %pair = call %gc @gc_alloc(i64 0, i64 2)
  %second = getelementptr i64, %gc %pair, i64 1
  store %gc %second, ptr %cursor
  store i64 42, %gc %second
  call void @gc_collect()
  %flag = load i64, ptr %is_tracing
  %is_set = icmp ne i64 %flag, 0
  br i1 %is_set, label %never, label %done
done:
  %at = load %gc, ptr %cursor
  %number = load i64, %gc %at
  ret i64 %number
never:
  call void @gc_collect()
  br label %done
}
