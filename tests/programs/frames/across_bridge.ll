; Managed, then the bridge that @BRIDGE stands for, then managed. Compiled for register roots, the
; outer frame's are saved by the bridge, further down, or by nobody.
; RESULT: 63213
define i64 @inner(%gc %p, i64 %n) #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = load i64, %gc %p
  %sum = add i64 %v, %n
  ret i64 %sum
}

define i64 @middle(%gc %p, i64 %n) #0 gc "statepoint-example" {
  %r = call i64 @inner(%gc %p, i64 %n)
  %sum = add i64 %r, 10000
  ret i64 %sum
}

define i64 @run() #0 gc "statepoint-example" {
  %a = call %gc @box(i64 10)
  %b = call %gc @box(i64 200)
  %c = call %gc @box(i64 3000)
  %index = call i64 @opaque(i64 3)
  %field = getelementptr i64, %gc %b, i64 %index
  %r = call i64 @BRIDGE(ptr @middle, %gc %c, i64 50000)
  %v0 = load volatile i64, %gc %a
  %v1 = load volatile i64, %gc %field
  %s1 = add i64 %r, %v0
  %s2 = add i64 %s1, %v1
  ret i64 %s2
}
