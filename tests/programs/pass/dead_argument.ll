; The head of a stream is dead once it is passed. Only the present cell is ever a root.
; RESULT: 42
; ROOTS: 42
define i64 @consume(%gc %stream, i64 %count) #0 gc "stackmap" {
entry:
  br label %loop
loop:
  %cell = phi %gc [ %stream, %entry ], [ %next, %loop ]
  %i = phi i64 [ 0, %entry ], [ %j, %loop ]
  %next = call %gc @gc_alloc(i64 1, i64 1)
  store %gc %next, %gc %cell
  %j = add i64 %i, 1
  %more = icmp ult i64 %j, %count
  br i1 %more, label %loop, label %done
done:
  ret i64 %j
}

define i64 @run() #0 gc "stackmap" {
  %head = call %gc @gc_alloc(i64 1, i64 1)
  %count = call i64 @opaque(i64 42)
  %seen = call i64 @consume(%gc %head, i64 %count)
  call void @gc_collect()
  ret i64 %seen
}
