; A callee far up the stack stores a young object in an old frame's alloca, again and again.
; RESULT: 42
; SHOWS: run root
define void @descend(ptr %slot, i64 %depth) #0 gc "stackmap" {
  %own = call %gc @box(i64 %depth)
  %is_deep = icmp eq i64 %depth, 0
  br i1 %is_deep, label %write, label %deeper
deeper:
  %less = sub i64 %depth, 1
  call void @descend(ptr %slot, i64 %less)
  load volatile i64, %gc %own
  ret void
write:
  %new = call %gc @box(i64 42)
  store volatile %gc %new, ptr %slot
  call void @gc_collect()
  call void @gc_collect()
  ret void
}

define i64 @run() #0 gc "stackmap" {
  %slot = alloca %gc
  call void @descend(ptr %slot, i64 40)
  %object = load %gc, ptr %slot
  %v = load i64, %gc %object
  ret i64 %v
}
