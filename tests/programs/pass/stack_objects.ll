; Two unions, each a count and then so many GC pointers: one marked, and one named in "gc-live".
; RESULT: 42
; SHOWS: run
define i64 @run() #0 gc "stackmap" {
  %marked = alloca [2 x i64], !stackmap.object !{}
  %named = alloca [2 x i64]
  %first = call %gc @box(i64 40)
  %first.place = getelementptr i64, ptr %marked, i64 1
  store i64 1, ptr %marked
  store %gc %first, ptr %first.place
  %second = call %gc @box(i64 2)
  %second.place = getelementptr i64, ptr %named, i64 1
  store i64 1, ptr %named
  store %gc %second, ptr %second.place
  call void @gc_collect() [ "gc-live"(ptr %named) ]
  %p = load %gc, ptr %first.place
  %q = load %gc, ptr %second.place
  %a = load i64, %gc %p
  %b = load i64, %gc %q
  %sum = add i64 %a, %b
  ret i64 %sum
}
