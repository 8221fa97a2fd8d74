; @bare is not managed, and has no unwind data.
define void @bare() nounwind noinline {
  call void @gc_collect()
  call void @escape(ptr null)
  ret void
}

define i64 @run() #0 gc "statepoint-example" {
  call void @bare()
  ret i64 0
}
