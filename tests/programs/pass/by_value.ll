; Structs that are passed and returned in memory, and a narrow argument that must be extended.
; RESULT: 42
; SHOWS: run
%record = type { i64, %gc, i64, i64 }

define void @make(ptr sret(%record) %out) #0 gc "stackmap" {
  %object = call %gc @box(i64 50)
  %slot = getelementptr %record, ptr %out, i64 0, i32 1
  store %gc %object, ptr %slot
  call void @gc_collect()
  ret void
}

define i64 @value_in(ptr byval(%record) %copy, i8 signext %small) #0 gc "stackmap" {
  call void @gc_collect()
  %slot = getelementptr %record, ptr %copy, i64 0, i32 1
  %object = load %gc, ptr %slot
  %v = load i64, %gc %object
  %wide = sext i8 %small to i64
  %sum = add i64 %v, %wide
  ret i64 %sum
}

define i64 @run() #0 gc "stackmap" {
  %memory = alloca %record
  call void @make(ptr sret(%record) %memory)
  %n = call i64 @opaque(i64 248)
  %small = trunc i64 %n to i8
  %r = call i64 @value_in(ptr byval(%record) %memory, i8 signext %small)
  ret i64 %r
}
