; With register roots, @pass_object has the very code of twin.c's pass_number().
declare i64 @pass_number(i64)

define hidden %gc @pass_object(%gc %object) unnamed_addr #0 gc "statepoint-example" {
  call void @gc_collect()
  ret %gc %object
}

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 40)
  %same = call %gc @pass_object(%gc %p)
  %v = load i64, %gc %same
  %two = call i64 @pass_number(i64 2)
  %sum = add i64 %v, %two
  ret i64 %sum
}
