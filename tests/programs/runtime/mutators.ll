; Threads and fibers that hold roots, with polls placed by LLVM.
@stop_wanted = external global i32
declare void @poll_slowly()
declare void @block_briefly()
declare void @yield_fiber()

define weak void @gc.safepoint_poll() {
  %wanted = load atomic i32, ptr @stop_wanted monotonic, align 4
  %go_on = icmp eq i32 %wanted, 0
  br i1 %go_on, label %done, label %slow
slow:
  call void @poll_slowly()
  br label %done
done:
  ret void
}

; Returns 3 * %n + 4. It spins without a call, so only a poll lets a collection in.
define i64 @thread_step(i64 %n) #0 gc "statepoint-example" {
entry:
  %a = call %gc @box(i64 %n)
  %b = call %gc @box(i64 %n)
  %four = call i64 @opaque(i64 4)
  %field = getelementptr i64, %gc %b, i64 %four
  call void @block_briefly()
  %limit = call i64 @opaque(i64 500)
  br label %spin
spin:
  %i = phi i64 [ 0, %entry ], [ %next, %spin ]
  %v = load volatile i64, %gc %a
  %next = add i64 %i, %four
  %again = icmp ne i64 %next, %limit
  br i1 %again, label %spin, label %done
done:
  %w = load volatile i64, %gc %field
  %twice = add i64 %v, %v
  %sum = add i64 %twice, %w
  ret i64 %sum
}

; Returns 2 * %n + 7, having been suspended twice.
define i64 @fiber_body(i64 %n) #0 gc "statepoint-example" {
  %a = call %gc @box_in_place(i64 %n)
  %seven = call i64 @opaque(i64 7)
  %field = getelementptr i64, %gc %a, i64 %seven
  call void @yield_fiber()
  %v = load volatile i64, %gc %a
  call void @yield_fiber()
  %w = load volatile i64, %gc %field
  %sum = add i64 %v, %w
  ret i64 %sum
}

declare %gc @box_in_place(i64)
