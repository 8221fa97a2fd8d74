; The callee's convention destroys the frame pointer that its caller has.
; RESULT: 42
; ONLY: x86_64
define ghccc void @destroys() #0 gc "stackmap" {
  call void asm sideeffect "xorl %ebp, %ebp; xorl %ebx, %ebx", "~{rbp},~{rbx}"()
  call void @gc_collect()
  ret void
}

define i64 @run() noinline "frame-pointer"="all" gc "stackmap" {
  %box = call %gc @box(i64 42)
  call ghccc void @destroys()
  %n = load i64, %gc %box
  ret i64 %n
}
