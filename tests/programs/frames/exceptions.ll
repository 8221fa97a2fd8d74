; An exception lands in an invoke that has roots. That collects and throws again, and C++ catches.
; RESULT: 5430
@cleaned = global i64 0

define i64 @thrower(%gc %p, i64 %n) #0 gc "statepoint-example" {
  %v = load i64, %gc %p
  call void @collect_and_throw(i64 %v)
  ret i64 0
}

define i64 @cleaner(%gc %p, i64 %n) #0 gc "statepoint-example" personality ptr @__gxx_personality_v0 {
  %own = call %gc @box(i64 30)
  %r = invoke i64 @through_saving_c(ptr @thrower, %gc %p, i64 0) to label %returned unwind label %clean
returned:
  ret i64 %r
clean:
  %exception = landingpad token cleanup
  call void @gc_collect()
  %v = load i64, %gc %own
  store i64 %v, ptr @cleaned
  call void @collect_and_throw(i64 400)
  unreachable
}

define i64 @run() #0 gc "statepoint-example" {
  %a = call %gc @box(i64 5000)
  %b = call %gc @box(i64 1)
  %r = call i64 @through_catch(ptr @cleaner, %gc %b, i64 0)
  %v0 = load i64, %gc %a
  %v1 = load i64, ptr @cleaned
  %s1 = add i64 %r, %v0
  %s2 = add i64 %s1, %v1
  ret i64 %s2
}
