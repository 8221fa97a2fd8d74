; Under -tailcallopt, @grows replaces itself by a callee with more stack arguments, which it pops.
; Eleven arguments go in registers.
; RESULT: 2111
define x86_regcallcc i64 @many(%gc %p, PARAMETERS, i64 %k, i64 %l, i64 %m, i64 %n) #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = load i64, %gc %p
  %sum = add i64 %v, %n
  ret i64 %sum
}

define x86_regcallcc i64 @grows(%gc %p, PARAMETERS) #0 {
  %r = tail call x86_regcallcc i64 @many(%gc %p, PARAMETERS, i64 8, i64 9, i64 10, i64 11)
  ret i64 %r
}

define i64 @run() "frame-pointer"="all" #0 gc "statepoint-example" {
  %x = call %gc @box(i64 100)
  %y = call %gc @box(i64 2000)
  %r = call x86_regcallcc i64 @grows(%gc %y, ARGUMENTS)
  %v = load volatile i64, %gc %x
  %sum = add i64 %r, %v
  ret i64 %sum
}
