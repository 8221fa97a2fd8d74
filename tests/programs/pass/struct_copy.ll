; The copy's target is no root, so the store must stay after the collection.
; RESULT: 42
%padded = type { i8, %gc, i64 }
@source = global %padded zeroinitializer
@target = global %padded zeroinitializer

define void @copy(ptr noalias %to, ptr %from) #0 gc "stackmap" {
  %whole = load %padded, ptr %from
  call void @gc_collect() nounwind
  store %padded %whole, ptr %to
  ret void
}

define i64 @run() #0 gc "stackmap" {
  %box = call %gc @box(i64 42)
  store %gc %box, ptr getelementptr (%padded, ptr @source, i64 0, i32 1)
  call void @copy(ptr @target, ptr @source)
  %copied = load %gc, ptr getelementptr (%padded, ptr @target, i64 0, i32 1)
  %number = load i64, %gc %copied
  ret i64 %number
}
