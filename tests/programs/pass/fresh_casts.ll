; Each cast is used at once. The optimiser must not reuse the first, or take one out of the loop.
; RESULT: 42
; SHOWS: derived
@sink = global i64 0

define i64 @run() #0 gc "stackmap" {
entry:
  %box = call %gc @box(i64 42)
  %before = ptrtoint %gc %box to i64
  store volatile i64 %before, ptr @sink
  %rounds = call i64 @opaque(i64 3)
  br label %loop
loop:
  %round = phi i64 [ 0, %entry ], [ %next, %loop ]
  %inside = phi %gc [ %box, %entry ], [ %further, %loop ]
  call void @gc_collect()
  %end = ptrtoint %gc %inside to i64
  %start = ptrtoint %gc %box to i64
  %distance = sub i64 %end, %start
  store volatile i64 %distance, ptr @sink
  %further = getelementptr i8, %gc %inside, i64 1
  %next = add i64 %round, 1
  %more = icmp ult i64 %next, %rounds
  br i1 %more, label %loop, label %done
done:
  %result = add i64 %distance, 40
  ret i64 %result
}
