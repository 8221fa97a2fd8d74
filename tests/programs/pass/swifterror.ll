; An error is a GC object, and both its thrower and a caller that passes it on collect afterwards.
; RESULT: 42
; NOT: riscv64: LLVM lacks its conventions there
define swiftcc void @fail(i64 %number, ptr swifterror %error) #0 gc "stackmap" {
  %box = call %gc @box(i64 %number)
  store %gc %box, ptr %error
  call void @gc_collect()
  ret void
}

define swiftcc i64 @pass_on(ptr swifterror %error) #0 gc "stackmap" {
  call swiftcc void @fail(i64 40, ptr swifterror %error)
  %thrown = load %gc, ptr %error
  call void @gc_collect()
  %has_failed = icmp ne %gc %thrown, null
  %one = zext i1 %has_failed to i64
  ret i64 %one
}

define i64 @run() #0 gc "stackmap" {
  %error = alloca swifterror %gc
  store %gc null, ptr %error
  %kept = call %gc @box(i64 1)
  %one = call swiftcc i64 @pass_on(ptr swifterror %error)
  call void @gc_collect()
  %thrown = load %gc, ptr %error
  %forty = load i64, %gc %thrown
  %other = load i64, %gc %kept
  %two = add i64 %one, %other
  %sum = add i64 %forty, %two
  ret i64 %sum
}
