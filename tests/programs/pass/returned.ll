; The argument moves before it is returned, so neither caller may use its own copy as the result.
; RESULT: 42
define %gc @same(%gc returned %object) #0 gc "stackmap" {
  call void @gc_collect()
  ret %gc %object
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 21)
  %again = call %gc @same(%gc returned %box)
  %v = load i64, %gc %again
  %w = call i64 @unmanaged(%gc %box)
  %sum = add i64 %v, %w
  ret i64 %sum
}

define i64 @unmanaged(%gc %box) #0 optnone {
  %again = call %gc @same(%gc %box)
  %v = load i64, %gc %again
  ret i64 %v
}
