; Two frames of 3 MB each.
; RESULT: 502
define i64 @huge(%gc %p, i64 %depth) #0 gc "statepoint-example" {
  %memory = alloca [3145728 x i8]
  call void @escape(ptr %memory)
  %own = call %gc @box(i64 %depth)
  %stop = icmp eq i64 %depth, 1
  br i1 %stop, label %done, label %deeper
deeper:
  %r = call i64 @huge(%gc %own, i64 1)
  br label %done
done:
  %below = phi i64 [ 0, %0 ], [ %r, %deeper ]
  %v = load volatile i64, %gc %p
  %sum = add i64 %below, %v
  ret i64 %sum
}

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 500)
  %r = call i64 @huge(%gc %p, i64 2)
  ret i64 %r
}
