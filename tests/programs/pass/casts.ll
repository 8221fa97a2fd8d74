; Casts that are right: used before any call, a distance, low bits, and a hash that stays a number.
; RESULT: 42
define i64 @run() #0 gc "stackmap" {
  %p = call %gc @box(i64 20)
  %index = call i64 @opaque(i64 2)
  %inside = getelementptr i64, %gc %p, i64 %index
  %start = ptrtoint %gc %p to i64
  %end = ptrtoint %gc %inside to i64
  %distance = sub i64 %end, %start
  %tag = and i64 %start, 7
  %plain = inttoptr i64 %start to ptr
  %v = load volatile i64, ptr %plain
  call void @gc_collect()
  %hash = call i64 @opaque(i64 %start)
  %offset = add i64 %distance, %tag
  %again = getelementptr i8, %gc %p, i64 %offset
  %w = load i64, %gc %again
  %sum = add i64 %v, %w
  ret i64 %sum
}
