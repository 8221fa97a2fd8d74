; Caller and callee both keep an object that is passed in a callee-saved register.
; RESULT: 42
define swiftcc i64 @inner(%gc swiftself %p) #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = load volatile i64, %gc %p
  ret i64 %v
}

define swiftcc i64 @outer(%gc swiftself %p) #0 gc "statepoint-example" {
  %r = call swiftcc i64 @inner(%gc swiftself %p)
  %v = load volatile i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 21)
  %r = call swiftcc i64 @outer(%gc swiftself %p)
  ret i64 %r
}
