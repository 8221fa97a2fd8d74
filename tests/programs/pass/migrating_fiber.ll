; Each thread counts for itself, as it would bump its own allocation pointer.
@rounds_here = external thread_local MODEL global [2 x i64]
declare void @yield()

define void @task(i64 %rounds) gc "stackmap" {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %mine = getelementptr i64, ptr @rounds_here, i64 1
  call void @escape(ptr %mine) "gc-leaf-function"
  %old = load i64, ptr %mine
  %new = add i64 %old, 1
  store i64 %new, ptr %mine
  call void @yield()
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %rounds
  br i1 %more, label %loop, label %done
done:
  ret void
}
