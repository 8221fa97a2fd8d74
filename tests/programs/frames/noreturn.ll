; The return address of a trailing noreturn call lies just past its function.
; RESULT: 870
define i64 @leaves(%gc %p, i64 %n) #0 gc "statepoint-example" {
  call void @leave_by_longjmp(i64 %n)
  unreachable
}

define i64 @run() #0 gc "statepoint-example" {
  %a = call %gc @box(i64 70)
  %r = call i64 @through_setjmp(ptr @leaves, %gc null, i64 800)
  %v = load i64, %gc %a
  %sum = add i64 %r, %v
  ret i64 %sum
}
