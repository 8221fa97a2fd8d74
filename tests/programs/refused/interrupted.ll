; A managed function faults, and the handler collects.
declare ptr @signal(i32, ptr)

define void @handler(i32 %number) #0 {
  call void @gc_collect()
  ret void
}

define i64 @run() #0 gc "statepoint-example" {
  call ptr @signal(i32 11, ptr @handler)
  %address = call i64 @opaque(i64 8)
  %nowhere = inttoptr i64 %address to ptr
  %v = load volatile i64, ptr %nowhere
  ret i64 %v
}
