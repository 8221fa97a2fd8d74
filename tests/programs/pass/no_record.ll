; @leaky has no statepoint at all, and holds a GC pointer across a call that does collect.
define i64 @leaky(%gc %p) #0 gc "statepoint-example" {
  call void @gc_collect() "gc-leaf-function"
  %v = load volatile i64, %gc %p
  ret i64 %v
}

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 1)
  %r = call i64 @leaky(%gc %p)
  ret i64 %r
}
