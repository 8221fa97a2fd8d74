; A cursor from one object has reached the next, and a collection then parts the two.
; RESULT: 42
declare %gc @box_in_place(i64) "gc-leaf-function"

define i64 @choose(%gc %first, %gc %second, i64 %distance) #0 gc "stackmap" {
  %cursor = getelementptr i8, %gc %first, i64 %distance
  %same = icmp eq %gc %cursor, %second
  %chosen = select i1 %same, %gc %second, %gc %cursor
  call void @gc_collect()
  %n = load i64, %gc %chosen
  ret i64 %n
}

define i64 @run() #0 gc "stackmap" {
  %first = call %gc @box(i64 1)
  call %gc @box_in_place(i64 2)
  %second = call %gc @box_in_place(i64 42)
  %low = ptrtoint %gc %first to i64
  %high = ptrtoint %gc %second to i64
  %distance = sub i64 %high, %low
  %n = call i64 @choose(%gc %first, %gc %second, i64 %distance)
  ret i64 %n
}
