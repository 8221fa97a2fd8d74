; Four lanes in one slot, which realigns an x86-64 frame.
; RESULT: 65
define i64 @hold(ptr %from) #0 gc "statepoint-example" {
  %lanes = load volatile <4 x %gc>, ptr %from, align 8
  call void @gc_collect()
  store volatile <4 x %gc> %lanes, ptr %from, align 8
  %first = load volatile %gc, ptr %from
  %last_at = getelementptr %gc, ptr %from, i64 3
  %last = load volatile %gc, ptr %last_at
  %v0 = load i64, %gc %first
  %v3 = load i64, %gc %last
  %sum = add i64 %v0, %v3
  ret i64 %sum
}

@lanes = global [4 x %gc] zeroinitializer

define i64 @run() #0 gc "statepoint-example" {
  %a = call %gc @box(i64 5)
  %b = call %gc @box(i64 60)
  store %gc %a, ptr @lanes
  store %gc %b, ptr getelementptr (%gc, ptr @lanes, i64 3)
  %r = call i64 @hold(ptr @lanes)
  ret i64 %r
}
