; A managed function faults, and the handler collects.
declare ptr @sysv_signal(i32, ptr)

define void @handler(i32 %number) #0 {
  call void @leave_by_longjmp(i64 0)
  unreachable
}

define i64 @fault(%gc %p, i64 %address) #0 gc "statepoint-example" {
  call ptr @sysv_signal(i32 11, ptr @handler)
  %nowhere = inttoptr i64 %address to ptr
  %v = load volatile i64, ptr %nowhere
  ret i64 %v
}

define i64 @run() #0 gc "statepoint-example" {
  %r = call i64 @through_setjmp(ptr @fault, %gc null, i64 8)
  ret i64 %r
}
