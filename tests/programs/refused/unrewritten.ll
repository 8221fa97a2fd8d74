; Compiled without the rewrite pass, the bundles give records that list no roots.
; RESULT: 7
define i64 @run() #0 gc "statepoint-example" {
  %r = call i64 @opaque(i64 7) [ "deopt"(i32 1) ]
  call void @gc_collect() [ "deopt"(i64 %r) ]
  ret i64 %r
}
