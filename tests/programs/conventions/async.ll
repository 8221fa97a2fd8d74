; A managed swiftasync frame, whose locals the test adds, under a frame that is found through the
; frame pointer that it tags.
; RESULT: 41
define swifttailcc i64 @inner(ptr swiftasync %context, i64 %n) #0 gc "statepoint-example" {
  LOCALS
  %a = call %gc @box(i64 1)
  call void @gc_collect()
  %v = load i64, %gc %a
  ret i64 %v
}

define i64 @run() "frame-pointer"="all" #0 gc "statepoint-example" {
  %n = call i64 @opaque(i64 24)
  %memory = alloca i8, i64 %n
  call void @escape(ptr %memory)
  %kept = call %gc @box(i64 40)
  %r = call swifttailcc i64 @inner(ptr swiftasync null, i64 %n)
  %v = load i64, %gc %kept
  %sum = add i64 %r, %v
  ret i64 %sum
}
