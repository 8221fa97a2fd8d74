; What a poll calls has no poll, which would recur for ever.
; RESULT: 42
@stop_wanted = global i32 1

define internal void @stop_here() #0 gc "stackmap" {
  call void @gc_collect()
  ret void
}

define internal void @gc.safepoint_poll() {
  %wanted = load volatile i32, ptr @stop_wanted
  %go_on = icmp eq i32 %wanted, 0
  br i1 %go_on, label %done, label %stop
stop:
  call void @stop_here()
  br label %done
done:
  ret void
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 42)
  call void @gc_collect()
  %number = load i64, %gc %box
  ret i64 %number
}
