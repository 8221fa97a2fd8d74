; An interior pointer is passed by value, in a call whose large result needs a thunk.
; RESULT: 42
%large = type { i64, i64, i64, i64, i64, i64, i64, i64, i64 }
@callee = global ptr @spread

define %large @spread(%gc byval(i64) %word) #0 gc "stackmap" {
  call void @gc_collect()
  %number = load i64, %gc %word
  %result = insertvalue %large zeroinitializer, i64 %number, 0
  ret %large %result
}

define i64 @pass_on(%gc %field) #0 gc "stackmap" {
  %code = load ptr, ptr @callee
  %result = call %large %code(%gc byval(i64) %field)
  %number = extractvalue %large %result, 0
  ret i64 %number
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 20)
  %field = getelementptr i64, %gc %box, i64 2
  %more = call i64 @pass_on(%gc %field)
  %number = load i64, %gc %box
  %sum = add i64 %number, %more
  ret i64 %sum
}
