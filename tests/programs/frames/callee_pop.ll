; Calls whose callee pops its arguments, in the convention that CONVENTION stands for.
; RESULT: 4111
define CONVENTION i64 @many(%gc %p, i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j, i64 %k) #0 gc "statepoint-example" {
  %r = call CONVENTION i64 @few(%gc %p)
  %v = load volatile i64, %gc %p
  %s1 = add i64 %r, %v
  %s2 = add i64 %s1, %k
  ret i64 %s2
}

define CONVENTION i64 @few(%gc %p) #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = load i64, %gc %p
  ret i64 %v
}

define i64 @run() #0 gc "statepoint-example" {
  %x = call %gc @box(i64 100)
  %y = call %gc @box(i64 2000)
  %r = call CONVENTION i64 @many(%gc %y, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10, i64 11)
  call void @gc_collect()
  %v = load i64, %gc %x
  %sum = add i64 %r, %v
  ret i64 %sum
}
