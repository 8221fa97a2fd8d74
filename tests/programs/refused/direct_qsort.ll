; LLVM takes qsort for a function that never collects, and emits no record for the call.
declare void @qsort(ptr, i64, i64, ptr)

define i32 @compare(ptr %a, ptr %b) #0 gc "statepoint-example" {
  call void @gc_collect()
  ret i32 0
}

define i64 @run() #0 gc "statepoint-example" {
  %items = alloca [2 x i64]
  %p = call %gc @box(i64 1)
  call void @qsort(ptr %items, i64 2, i64 8, ptr @compare)
  %v = load i64, %gc %p
  ret i64 %v
}
