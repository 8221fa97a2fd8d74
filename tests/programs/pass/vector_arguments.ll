; Vectors of GC pointers are made from roots, passed, and live across the call.
; RESULT: 42
; SHOWS: two-roots
define i64 @sum(<2 x %gc> %pair) #0 gc "stackmap" {
  call void @gc_collect()
  %p = extractelement <2 x %gc> %pair, i32 0
  %q = extractelement <2 x %gc> %pair, i32 1
  %a = load i64, %gc %p
  %b = load i64, %gc %q
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i64 @run() #0 gc "stackmap" {
  %p = call %gc @box(i64 20)
  %q = call %gc @box(i64 1)
  call void @gc_collect()
  %half = insertelement <2 x %gc> poison, %gc %p, i32 0
  %pair = insertelement <2 x %gc> %half, %gc %q, i32 1
  %first = call i64 @sum(<2 x %gc> %pair)
  %second = call i64 @sum(<2 x %gc> %pair)
  %sum = add i64 %first, %second
  ret i64 %sum
}
