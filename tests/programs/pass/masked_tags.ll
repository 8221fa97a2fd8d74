; Tags in the low bits and the high byte are put on and taken off, with no module flag.
; RESULT: 42
declare %gc @llvm.ptrmask.p1.i64(%gc, i64)

define internal i64 @get(%gc %tagged) gc "stackmap" {
  %box = call %gc @llvm.ptrmask.p1.i64(%gc %tagged, i64 u0x00fffffffffffff8)
  call void @gc_collect()
  %n = load i64, %gc %box
  ret i64 %n
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 21)
  %tagged = getelementptr i8, %gc %box, i64 u0x0c00000000000004
  %first = call i64 @get(%gc %tagged)
  %address = ptrtoint %gc %box to i64
  %odd = add i64 %address, 1
  %even = and i64 %odd, -8
  %same = inttoptr i64 %even to %gc
  call void @gc_collect()
  %second = load i64, %gc %same
  %sum = add i64 %first, %second
  ret i64 %sum
}
