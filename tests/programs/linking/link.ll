; One link of a chain through several objects: @THIS holds a root while it calls @NEXT.
declare i64 @NEXT(i64)

define internal i64 @helper(i64 %n) #0 gc "statepoint-example" {
  %p = call %gc @box(i64 %n)
  %more = add i64 %n, 1
  %r = call i64 @NEXT(i64 %more)
  %v = load i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}

define i64 @THIS(i64 %n) #0 gc "statepoint-example" {
  %p = call %gc @box(i64 100)
  %r = call i64 @helper(i64 %n)
  %v = load i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}
