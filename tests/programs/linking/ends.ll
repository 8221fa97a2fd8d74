; The two ends of the chain of link.ll.
declare i64 @link0(i64)

define i64 @last_link(i64 %n) #0 gc "statepoint-example" {
  call void @gc_collect()
  ret i64 0
}

define i64 @run() #0 gc "statepoint-example" {
  %r = call i64 @link0(i64 1)
  ret i64 %r
}
