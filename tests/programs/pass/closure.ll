; The callee is the second field of a struct argument.
; RESULT: 42
%closure = type { %gc, ptr }

define i64 @body(%gc %environment) #0 gc "stackmap" {
  call void @gc_collect()
  %v = load i64, %gc %environment
  ret i64 %v
}

define i64 @twice(%closure %f) #0 gc "stackmap" {
  %environment = extractvalue %closure %f, 0
  %code = extractvalue %closure %f, 1
  %a = call i64 %code(%gc %environment)
  %again = extractvalue %closure %f, 0
  %b = call i64 %code(%gc %again)
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i64 @run() #0 gc "stackmap" {
  %environment = call %gc @box(i64 21)
  %f = insertvalue %closure { %gc null, ptr @body }, %gc %environment, 0
  %r = call i64 @twice(%closure %f)
  ret i64 %r
}
