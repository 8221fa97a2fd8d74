; LLVM has no statepoint for an indirect call under retpolines.
; RESULT: 42
; ONLY: x86_64
; NOT: apple: LLVM has no retpolines for Mach-O
@callee = global ptr @gc_collect

define i64 @run() "target-features"="+retpoline-indirect-calls" gc "stackmap" {
  %box = call %gc @box(i64 42)
  %callee = load ptr, ptr @callee
  call void %callee()
  %number = load i64, %gc %box
  ret i64 %number
}
