; A million tail calls in C's convention, between functions whose parameters differ.
; RESULT: 42
; NOT: windows riscv64: there a float must keep its place among the parameters
define internal i64 @ping(%gc %p, i32 signext %n) #0 gc "stackmap" {
  %is_done = icmp slt i32 %n, 0
  br i1 %is_done, label %done, label %on
on:
  %wide = sext i32 %n to i64
  %r = tail call i64 @pong(double 1.0, i64 %wide, %gc %p, i16 signext -1)
  ret i64 %r
done:
  call void @gc_collect()
  %v = load i64, %gc %p
  ret i64 %v
}

define i64 @pong(double %scale, i64 %n, %gc %p, i16 signext %step) #0 gc "stackmap" {
  %times = fptosi double %scale to i32
  %wide = sext i16 %step to i32
  %less = mul i32 %wide, %times
  %narrow = trunc i64 %n to i32
  %next = add i32 %narrow, %less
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
