; A cursor goes through an object while that moves. No base and index could make it again.
; RESULT: 42
; SHOWS: derived
define i64 @run() #0 gc "stackmap" {
entry:
  %object = call %gc @box(i64 9)
  %step = call i64 @opaque(i64 1)
  br label %loop
loop:
  %at = phi %gc [ %object, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  call void @gc_collect()
  %word = load volatile i64, %gc %at
  %more = add i64 %sum, %word
  %next = getelementptr i64, %gc %at, i64 %step
  %goes_on = icmp ult i64 %word, 12
  br i1 %goes_on, label %loop, label %done
done:
  ret i64 %more
}
