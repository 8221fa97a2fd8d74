; The function that owns a stack object has no value of GC type itself.
; RESULT: 42
; SHOWS: run
define void @fill(ptr %object) #0 gc "stackmap" {
  %box = call %gc @box(i64 42)
  %payload = getelementptr i64, ptr %object, i64 1
  store i64 1, ptr %object
  store %gc %box, ptr %payload
  ret void
}

define i64 @number_in(ptr %object) #0 gc "stackmap" {
  %payload = getelementptr i64, ptr %object, i64 1
  %box = load %gc, ptr %payload
  %number = load i64, %gc %box
  ret i64 %number
}

define i64 @run() #0 gc "stackmap" {
  %object = alloca [2 x i64], !stackmap.object !{}
  call void @fill(ptr %object)
  call void @gc_collect()
  %number = call i64 @number_in(ptr %object)
  ret i64 %number
}
