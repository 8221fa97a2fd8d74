; Interior pointers go where they do no harm: to a function that is done with them before it
; collects, to libc, by value, and through intrinsics that return their argument.
; RESULT: 42
declare %gc @llvm.launder.invariant.group.p1(%gc)
declare %gc @llvm.ptr.annotation.p1.p0(%gc, ptr, ptr, i32, ptr)
declare i64 @strlen(%gc)
@wanted = global i1 true

define i64 @set(%gc %field) #0 gc "stackmap" {
  %is_null = icmp eq %gc %field, null
  call void @gc_collect()
  %is_wanted = load i1, ptr @wanted
  br i1 %is_wanted, label %use, label %skip
use:
  %n = zext i1 %is_null to i64
  ret i64 %n
skip:
  ret i64 7
}

define i64 @first(%gc byval([3 x i64]) %words) #0 gc "stackmap" {
  call void @gc_collect()
  %n = load i64, %gc %words
  ret i64 %n
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 19)
  %field = getelementptr i64, %gc %box, i64 1
  %zero = call i64 @set(%gc %field)
  %one = call i64 @strlen(%gc %field)
  %twenty = call i64 @first(%gc byval([3 x i64]) %field)
  %further = getelementptr i64, %gc %box, i64 2
  %laundered = call %gc @llvm.launder.invariant.group.p1(%gc %further)
  %annotated = call %gc @llvm.ptr.annotation.p1.p0(%gc %laundered, ptr null, ptr null, i32 0, ptr null)
  call void @gc_collect()
  %rest = load i64, %gc %annotated
  %a = add i64 %zero, %one
  %b = add i64 %twenty, %rest
  %sum = add i64 %a, %b
  ret i64 %sum
}
