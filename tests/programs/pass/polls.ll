; The loop has no call, and ends only once polls have collected three times.
; RESULT: 42
; SHOWS: run
@polls = global i64 0

define internal void @gc.safepoint_poll() {
  call void @gc_collect()
  %so_far = load volatile i64, ptr @polls
  %more = add i64 %so_far, 1
  store volatile i64 %more, ptr @polls
  ret void
}

define i64 @run() #0 gc "stackmap" {
entry:
  %p = call %gc @box(i64 38)
  %slot = alloca %gc
  store %gc %p, ptr %slot
  call void @escape(ptr %slot)
  %at_entry = load volatile i64, ptr @polls
  br label %loop
loop:
  %round = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %round, 1
  %polls = load volatile i64, ptr @polls
  %wanting = icmp ult i64 %polls, 3
  %patient = icmp ult i64 %next, 100
  %more = and i1 %wanting, %patient
  br i1 %more, label %loop, label %done
done:
  %kept = load %gc, ptr %slot
  %v = load i64, %gc %kept
  %counts = add i64 %polls, %at_entry
  %sum = add i64 %v, %counts
  store volatile i64 0, ptr @polls ; One process runs several modes.
  ret i64 %sum
}
