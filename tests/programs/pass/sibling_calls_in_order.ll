; A million tail calls between functions of which one has more parameters at the end.
; RESULT: 42
define internal i64 @ping(%gc %p, i32 signext %n) #0 gc "stackmap" {
  %is_done = icmp slt i32 %n, 0
  br i1 %is_done, label %done, label %on
on:
  %wide = sext i32 %n to i64
  %r = tail call i64 @pong(%gc %p, i64 %wide, double 1.0)
  ret i64 %r
done:
  call void @gc_collect()
  %v = load i64, %gc %p
  ret i64 %v
}

define i64 @pong(%gc %p, i64 %n, double %step) #0 gc "stackmap" {
  %less = fptosi double %step to i32
  %narrow = trunc i64 %n to i32
  %next = sub i32 %narrow, %less
  %r = tail call i64 @ping(%gc %p, i32 signext %next)
  ret i64 %r
}

define i64 @run() #0 gc "stackmap" {
  %p = call %gc @box(i64 21)
  %first = call i64 @ping(%gc %p, i32 signext 1000000)
  %second = load i64, %gc %p
  %sum = add i64 %first, %second
  ret i64 %sum
}
