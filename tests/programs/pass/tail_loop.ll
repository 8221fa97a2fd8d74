; A million tail calls in managed functions, which would overflow the stack as statepoints.
; RESULT: 42
; NOT: riscv64: LLVM lacks its conventions there
; SHOWS: root cc18
define tailcc i64 @even(%gc %p, i64 %n) #0 gc "stackmap" {
  %is_done = icmp eq i64 %n, 0
  br i1 %is_done, label %done, label %on
on:
  %less = sub i64 %n, 1
  %r = tail call tailcc i64 @odd(%gc %p, i64 %less)
  ret i64 %r
done:
  call void @gc_collect()
  %v = load i64, %gc %p
  ret i64 %v
}

define tailcc i64 @odd(%gc %p, i64 %n) #0 gc "stackmap" {
  call void asm sideeffect "", ""()
  %less = sub i64 %n, 1
  %r = musttail call tailcc i64 @even(%gc %p, i64 %less)
  ret i64 %r
}

define i64 @run() #0 gc "stackmap" {
  %p = call %gc @box(i64 21)
  %n = call i64 @opaque(i64 1000000)
  %r = call tailcc i64 @even(%gc %p, i64 %n)
  %v = load volatile i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}
