; Locals that only memcpy touches, which the optimiser would like to keep as integers.
; RESULT: 42
%wrapper = type { %gc }
declare void @llvm.memcpy.p0.p1.i64(ptr, %gc, i64, i1)
declare void @llvm.memcpy.p1.p0.i64(%gc, ptr, i64, i1)

define internal void @copy_in(ptr %to, %gc %from) gc "stackmap" {
  call void @llvm.memcpy.p0.p1.i64(ptr %to, %gc %from, i64 8, i1 false)
  ret void
}

define internal void @copy_out(%gc %to, ptr %from) gc "stackmap" {
  call void @llvm.memcpy.p1.p0.i64(%gc %to, ptr %from, i64 8, i1 false)
  ret void
}

define i64 @move(%gc %from) #0 gc "stackmap" {
  %direct = alloca %wrapper
  %by_callee = alloca %wrapper
  call void @llvm.memcpy.p0.p1.i64(ptr %direct, %gc %from, i64 8, i1 false)
  call void @copy_in(ptr %by_callee, %gc %from)
  %to = call %gc @gc_alloc(i64 2, i64 2)
  %second = getelementptr %gc, %gc %to, i64 1
  call void @llvm.memcpy.p1.p0.i64(%gc %to, ptr %direct, i64 8, i1 false)
  call void @copy_out(%gc %second, ptr %by_callee)
  %a = load volatile %gc, %gc %to
  %b = load volatile %gc, %gc %second
  %v = load i64, %gc %a
  %w = load i64, %gc %b
  %sum = add i64 %v, %w
  ret i64 %sum
}

define i64 @run() #0 gc "stackmap" {
  %object = call %gc @box(i64 21)
  %holder = call %gc @gc_alloc(i64 1, i64 1)
  store %gc %object, %gc %holder
  %r = call i64 @move(%gc %holder)
  ret i64 %r
}
