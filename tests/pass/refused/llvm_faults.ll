;;; a signed tailcc function with stack arguments
; ERROR: signs its return address
; ONLY: aarch64
define tailcc void @run(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) "sign-return-address"="all" gc "stackmap" {
  ret void
}

;;; a ghccc function that calls
; ERROR: does not save its return address
; ONLY: aarch64
define ghccc void @run() gc "stackmap" {
  call void @gc_collect()
  ret void
}

;;; a variadic preserve_allcc function
; ERROR: misplaces the saved registers
; ONLY: aarch64 19 20 21 22
define preserve_allcc void @run(...) gc "stackmap" {
  call void @gc_collect()
  ret void
}

;;; a tail call with more stack arguments
; ERROR: loses the stack arguments
; ONLY: x86_64 22
declare tailcc void @callee(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64)
define tailcc void @run(i64 %n) gc "stackmap" {
  tail call tailcc void @callee(i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n) ; blamed
  ret void
}

;;; the same from an over-aligned frame
; ERROR: gives wrong unwind data
; ONLY: x86_64 16
declare tailcc void @callee(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64)
define tailcc void @run(i64 %n) gc "stackmap" {
  %aligned = alloca i8, align 64
  call void @escape(ptr %aligned)
  musttail call tailcc void @callee(i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n)
  ret void
}

;;; a regcall tail call with many arguments
; ERROR: corrupts r12 to r15
; ONLY: x86_64 16 17 18 19 20 21
declare x86_regcallcc void @callee(i64, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64)
define x86_regcallcc void @run(i64 %n, i64, i64, i64, i64, i64, i64, i64, i64, i64, i64) gc "stackmap" {
  musttail call x86_regcallcc void @callee(i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n, i64 %n) ; blamed
  ret void
}
