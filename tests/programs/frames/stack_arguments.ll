; Roots live across a call with arguments on the stack, and in those arguments.
; RESULT: 2130
define i64 @many(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j, %gc %p, i64 %k) #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = load i64, %gc %p
  %ij = add i64 %i, %j
  %ijk = add i64 %ij, %k
  %sum = add i64 %ijk, %v
  ret i64 %sum
}

define i64 @numbers(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j, i64 %k) #0 gc "statepoint-example" {
  %y = call %gc @box(i64 2000)
  %r = call i64 @many(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j, %gc %y, i64 %k)
  ret i64 %r
}

define i64 @run() #0 gc "statepoint-example" {
  %x = call %gc @box(i64 100)
  ; A spill just before the call would keep LLVM from using pushes.
  call void @gc_collect()
  %r = call i64 @numbers(i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10, i64 11)
  call void @gc_collect()
  %v = load i64, %gc %x
  %sum = add i64 %r, %v
  ret i64 %sum
}
