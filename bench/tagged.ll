; Adds a tagged integer to each of an array's, and sums them. Each step checks both tags.
%gc = type ptr addrspace(1)
declare %gc @add_slowly(%gc, %gc) cold

define internal %gc @add(%gc %a, %gc %b) gc "stackmap" {
  %x = ptrtoint %gc %a to i64
  %y = ptrtoint %gc %b to i64
  %tags = and i64 %x, %y
  %are_small = trunc i64 %tags to i1
  br i1 %are_small, label %small, label %large
small:
  %both = add i64 %x, %y
  %bits = sub i64 %both, 1
  %sum = inttoptr i64 %bits to %gc
  ret %gc %sum
large:
  %boxed = call %gc @add_slowly(%gc %a, %gc %b)
  ret %gc %boxed
}

define %gc @add_and_sum(%gc %array, i64 %length, %gc %step) align 64 gc "stackmap" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi %gc [ inttoptr (i64 1 to %gc), %entry ], [ %more, %loop ]
  %place = getelementptr %gc, %gc %array, i64 %i
  %old = load %gc, %gc %place
  %new = call %gc @add(%gc %old, %gc %step)
  store %gc %new, %gc %place
  %more = call %gc @add(%gc %sum, %gc %new)
  %next = add i64 %i, 1
  %goes_on = icmp ult i64 %next, %length
  br i1 %goes_on, label %loop, label %done
done:
  ret %gc %more
}

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"stackmap.tagged", i32 1}
