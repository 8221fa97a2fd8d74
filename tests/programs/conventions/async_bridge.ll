; A bridge through a foreign swiftasync frame, which tags the frame pointer that it saves.
; RESULT: 11
define swifttailcc i64 @async_frame(ptr %callee, %gc %p, i64 %n, ptr swiftasync %context) "frame-pointer"="all" #0 {
  %r = call i64 %callee(%gc %p, i64 %n)
  %kept = call i64 @opaque(i64 %r)
  ret i64 %kept
}

define i64 @through_async(ptr %callee, %gc %p, i64 %n) #0 {
  %r = call swifttailcc i64 @async_frame(ptr %callee, %gc %p, i64 %n, ptr swiftasync null)
  ret i64 %r
}
