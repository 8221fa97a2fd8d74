; A deopt value that LLVM keeps in one of xmm6 to xmm15, which a callee saves on Windows.
@number = global double 2.5
declare void @look()

define i64 @run() #0 gc "statepoint-example" {
  %value = load volatile double, ptr @number
  call void @look() [ "deopt"(double %value) ]
  store volatile double %value, ptr @number
  ret i64 0
}
