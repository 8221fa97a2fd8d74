; With the module flag, an immediate's bits may cross a call and be added to.
; RESULT: 42
define %gc @add_later(%gc %value, i64 %more) #0 gc "stackmap" {
  %bits = ptrtoint %gc %value to i64
  call void @gc_collect()
  %sum = add i64 %bits, %more
  %result = inttoptr i64 %sum to %gc
  call void @gc_collect()
  ret %gc %result
}

define i64 @run() #0 gc "stackmap" {
  %value = call %gc @add_later(%gc inttoptr (i64 5 to %gc), i64 80)
  %bits = ptrtoint %gc %value to i64
  %n = ashr i64 %bits, 1
  ret i64 %n
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.tagged", i32 1}
