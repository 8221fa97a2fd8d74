; GC pointers in struct values: a result, an argument, a loaded value, and a loop's phi.
; RESULT: 2003
; SHOWS: two-roots
%pair = type { i32, %gc }
@stored = global %pair zeroinitializer

define %pair @make(i64 %n) #0 gc "stackmap" {
  %object = call %gc @box(i64 %n)
  %made = insertvalue %pair { i32 7, %gc null }, %gc %object, 1
  ret %pair %made
}

define i64 @value_in(%pair %given) #0 gc "stackmap" {
  call void @gc_collect()
  %object = extractvalue %pair %given, 1
  %v = load i64, %gc %object
  ret i64 %v
}

define i64 @run() #0 gc "stackmap" {
entry:
  %first = call %pair @make(i64 1000)
  store volatile %pair %first, ptr @stored
  %loaded = load volatile %pair, ptr @stored
  %rounds = call i64 @opaque(i64 3)
  br label %loop
loop:
  %round = phi i64 [ 1, %entry ], [ %next, %loop ]
  %last = phi %pair [ %first, %entry ], [ %fresh, %loop ]
  %so_far = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %fresh = call %pair @make(i64 %round)
  %v = call i64 @value_in(%pair %last)
  %sum = add i64 %so_far, %v
  %next = add i64 %round, 1
  %more = icmp ule i64 %next, %rounds
  br i1 %more, label %loop, label %done
done:
  %frozen = freeze %pair %loaded
  %w = call i64 @value_in(%pair %frozen)
  %total = add i64 %sum, %w
  ret i64 %total
}
