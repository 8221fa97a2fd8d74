; A loop tests bits of a value that it never assigns, and that its collections change.
; RESULT: 42
define i64 @bits_of(%gc %value) noinline "gc-leaf-function" {
  %bits = ptrtoint %gc %value to i64
  %hidden = call i64 @opaque(i64 %bits) "gc-leaf-function"
  ret i64 %hidden
}

define i64 @count_right(%gc %steady, i64 %rounds) #0 gc "stackmap" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %again ]
  %count = phi i64 [ 0, %entry ], [ %more, %again ]
  %others = call i64 @opaque(i64 -1) "gc-leaf-function"
  %bits = ptrtoint %gc %steady to i64
  %both = and i64 %bits, %others
  %some = and i64 %both, 1099511627520
  %tested = call i64 @opaque(i64 %some) "gc-leaf-function"
  %true_bits = call i64 @bits_of(%gc %steady)
  %wanted = and i64 %true_bits, 1099511627520
  %is_right = icmp eq i64 %tested, %wanted
  %one = zext i1 %is_right to i64
  %more = add i64 %count, %one
  %is_odd = trunc i64 %i to i1
  br i1 %is_odd, label %collect, label %again
collect:
  call void @gc_collect()
  br label %again
again:
  %next = add i64 %i, 1
  %goes_on = icmp ult i64 %next, %rounds
  br i1 %goes_on, label %loop, label %done
done:
  ret i64 %more
}

define i64 @run() #0 gc "stackmap" {
  %object = call %gc @box(i64 1)
  %rounds = call i64 @opaque(i64 42)
  %count = call i64 @count_right(%gc %object, i64 %rounds)
  ret i64 %count
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.tagged", i32 1}
