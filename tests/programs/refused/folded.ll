; The same instructions with different roots, which identical code folding gives one address.
; RESULT: 5
define hidden i64 @with_root(%gc %p) unnamed_addr #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = ptrtoint %gc %p to i64
  ret i64 %v
}

define hidden i64 @without_root(i64 %n) unnamed_addr #0 gc "statepoint-example" {
  %slot = alloca i64
  store volatile i64 %n, ptr %slot
  call void @gc_collect()
  %v = load volatile i64, ptr %slot
  ret i64 %v
}

define i64 @run() #0 gc "statepoint-example" {
  %a = call i64 @with_root(%gc null)
  %b = call i64 @without_root(i64 5)
  %sum = add i64 %a, %b
  ret i64 %sum
}
