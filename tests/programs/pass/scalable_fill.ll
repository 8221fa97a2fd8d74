; With SVE, the vectoriser keeps a vector of %box across the outer loop's poll. With FIELDS
; as 2, that is an interleaving of two vectors.
define internal void @gc.safepoint_poll() {
  call void @gc_collect()
  ret void
}

define i64 @run() #0 vscale_range(1, 16) gc "statepoint-example" {
entry:
  %array = call %gc @gc_alloc(i64 200, i64 200)
  %box = call %gc @box(i64 42)
  %length = call i64 @opaque(i64 100)
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %first = getelementptr inbounds [FIELDS x %gc], %gc %array, i64 %index, i64 0
  %last_field = sub i64 FIELDS, 1
  %last = getelementptr inbounds [FIELDS x %gc], %gc %array, i64 %index, i64 %last_field
  store %gc %box, %gc %first, align 8
  store %gc %box, %gc %last, align 8
  %next = add nuw nsw i64 %index, 1
  %more = icmp ult i64 %next, %length
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  %one = getelementptr %gc, %gc %array, i64 40
  %kept = load volatile %gc, %gc %one
  %number = load i64, %gc %kept
  ret i64 %number
}

!0 = distinct !{!0, !{!"llvm.loop.vectorize.scalable.enable", i1 true}}
