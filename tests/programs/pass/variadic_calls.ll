; A variadic call passes a double and has a result. So does one that a wrapper without `gc` makes.
; RESULT: 42
declare i32 @snprintf(ptr, i64, ptr, ...) nobuiltin
@format = constant [5 x i8] c"%.0f\00"

define i32 @digits_of(double %x) {
  %n = call i32 (ptr, i64, ptr, ...) @snprintf(ptr null, i64 0, ptr @format, double %x)
  ret i32 %n
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 30)
  %five = call i32 (ptr, i64, ptr, ...) @snprintf(ptr null, i64 0, ptr @format, double 12345.0)
  %seven = call i32 @digits_of(double 1234567.0)
  call void @gc_collect()
  %twelve = add i32 %five, %seven
  %wide = zext i32 %twelve to i64
  %n = load i64, %gc %box
  %sum = add i64 %n, %wide
  ret i64 %sum
}
