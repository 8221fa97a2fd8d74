; LLVM has no statepoint for a result on the x87's stack.
; RESULT: 42
; ONLY: x86_64
define { x86_fp80, x86_fp80 } @pair() #0 gc "stackmap" {
  call void @gc_collect()
  ret { x86_fp80, x86_fp80 } { x86_fp80 0xK3FFF8000000000000000, x86_fp80 0xK40008000000000000000 }
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 40)
  %both = call { x86_fp80, x86_fp80 } @pair()
  %two = extractvalue { x86_fp80, x86_fp80 } %both, 1
  %whole = fptosi x86_fp80 %two to i64
  %n = load i64, %gc %box
  %sum = add i64 %n, %whole
  ret i64 %sum
}
