; A pointer that an atomic exchange gives is live across a call.
; RESULT: 42
define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 42)
  %cell = call %gc @gc_alloc(i64 1, i64 1)
  store volatile %gc %box, %gc %cell
  %old = atomicrmw xchg %gc %cell, %gc null seq_cst
  call void @gc_collect()
  %number = load i64, %gc %old
  ret i64 %number
}
