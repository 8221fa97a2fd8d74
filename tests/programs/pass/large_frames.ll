; Inlining gives one frame more slots than a record may list.
; RESULT: 42
; SHOWS: run
define internal i64 @part(i64 %n) gc "stackmap" {
  %slots = alloca [4000 x %gc]
  %box = call %gc @box(i64 %n)
  store %gc %box, ptr %slots
  call void @escape(ptr %slots)
  call void @gc_collect()
  %again = load %gc, ptr %slots
  %v = load i64, %gc %again
  ret i64 %v
}

define internal i64 @level1(i64 %n) gc "stackmap" {
  %slots = alloca [4000 x %gc]
  call void @escape(ptr %slots)
  %v = call i64 @part(i64 %n)
  call void @escape(ptr %slots)
  ret i64 %v
}

define internal i64 @level2(i64 %n) gc "stackmap" {
  %slots = alloca [4000 x %gc]
  call void @escape(ptr %slots)
  %v = call i64 @level1(i64 %n)
  call void @escape(ptr %slots)
  ret i64 %v
}

define internal i64 @level3(i64 %n) gc "stackmap" {
  %slots = alloca [4000 x %gc]
  call void @escape(ptr %slots)
  %v = call i64 @level2(i64 %n)
  call void @escape(ptr %slots)
  ret i64 %v
}

define internal i64 @level4(i64 %n) gc "stackmap" {
  %slots = alloca [4000 x %gc]
  call void @escape(ptr %slots)
  %v = call i64 @level3(i64 %n)
  call void @escape(ptr %slots)
  ret i64 %v
}

define i64 @run() #0 gc "stackmap" {
  %v = call i64 @level4(i64 42)
  ret i64 %v
}
