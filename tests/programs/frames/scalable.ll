; A frame with an SVE object, whose size the map leaves out.
; RESULT: 16
define CONVENTION i64 @inner(%gc %p) #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = load i64, %gc %p
  ret i64 %v
}

define i64 @run() #0 gc "statepoint-example" {
  %vector = alloca <vscale x 4 x i32>
  call void @escape(ptr %vector)
  %x = call %gc @box(i64 8)
  %y = call %gc @box(i64 8)
  %r = call CONVENTION i64 @inner(%gc %y)
  load volatile i64, %gc %y
  %v = load volatile i64, %gc %x
  %sum = add i64 %r, %v
  ret i64 %sum
}
