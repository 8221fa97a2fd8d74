; A local goes by reference to a function that also takes objects.
; RESULT: 42
define i64 @show(%gc %holder) #0 gc "stackmap" {
  call void @gc_collect()
  %box = load %gc, %gc %holder
  %n = load i64, %gc %box
  ret i64 %n
}

define i64 @run() #0 gc "stackmap" {
  %local = alloca %gc
  %reference = addrspacecast ptr %local to %gc
  %box = call %gc @box(i64 42)
  store %gc %box, ptr %local
  %n = call i64 @show(%gc %reference)
  ret i64 %n
}
