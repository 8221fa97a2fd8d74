; @entry calls @work through a local alias, so it runs this copy even if another is interposed.
; RESULT: 40
@own_work = internal alias i64 (%gc), ptr @work

define i64 @work(%gc %p) #0 gc "statepoint-example" {
  %memory = alloca [SIZE x i8]
  call void @escape(ptr %memory)
  call void @gc_collect()
  %v = load i64, %gc %p
  ret i64 %v
}

define i64 @entry() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 SIZE)
  %r = call i64 @own_work(%gc %p)
  ret i64 %r
}
