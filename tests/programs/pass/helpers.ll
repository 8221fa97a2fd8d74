; A struct with GC pointers at several depths, and callees that make one and fill a caller's slot.
%nest = type { %gc, [2 x { %gc, i32 }] }

define %nest @nest(%gc %a, %gc %b, %gc %c) #0 gc "statepoint-example" {
  %one = insertvalue %nest zeroinitializer, %gc %a, 0
  %two = insertvalue %nest %one, %gc %b, 1, 0, 0
  call void @gc_collect()
  %three = insertvalue %nest %two, %gc %c, 1, 1, 0
  ret %nest %three
}

define void @fill(ptr %slot, i64 %number) #0 gc "statepoint-example" {
  call void @gc_collect()
  %new = call %gc @box(i64 %number)
  store %gc %new, ptr %slot
  call void @gc_collect()
  ret void
}
