; The outliner moves the three calls that these functions share into a function of its own. It
; moves only calls of a function that it knows to have no frame.
; RESULT: 230
define hidden %gc @new(i64 %n) #0 minsize {
  %r = tail call %gc @box(i64 %n)
  ret %gc %r
}

define i64 @f1(%gc %p) #0 minsize gc "statepoint-example" {
  %a = call %gc @new(i64 1)
  %b = call %gc @new(i64 2)
  %c = call %gc @new(i64 3)
  %x = load i64, %gc %a
  %y = load i64, %gc %p
  %sum = add i64 %x, %y
  %r = mul i64 %sum, 11
  ret i64 %r
}

define i64 @f2(%gc %p) #0 minsize gc "statepoint-example" {
  %a = call %gc @new(i64 1)
  %b = call %gc @new(i64 2)
  %c = call %gc @new(i64 3)
  %x = load i64, %gc %a
  %y = load i64, %gc %p
  %sum = add i64 %x, %y
  %r = mul i64 %sum, 12
  ret i64 %r
}

define i64 @f3(%gc %p) #0 minsize gc "statepoint-example" {
  %a = call %gc @new(i64 1)
  %b = call %gc @new(i64 2)
  %c = call %gc @new(i64 3)
  %x = load i64, %gc %a
  %y = load i64, %gc %p
  %sum = add i64 %x, %y
  %r = mul i64 %sum, 13
  ret i64 %r
}

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 9)
  %a = call i64 @f1(%gc %p)
  %b = call i64 @f2(%gc %p)
  %sum = add i64 %a, %b
  ret i64 %sum
}
