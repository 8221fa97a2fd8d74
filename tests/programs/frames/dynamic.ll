; A variable alloca, an over-aligned frame, and both at once, which needs a base pointer.
; C frames between them overwrite the registers that they count from.
; RESULT: 4321
define i64 @variable(%gc %p, i64 %n) #0 gc "statepoint-example" {
  %memory = alloca i8, i64 %n
  call void @escape(ptr %memory)
  %own = call %gc @box(i64 1)
  %r = call i64 @through_saving_c(ptr @aligned, %gc %own, i64 %n)
  %v = load i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}

define i64 @aligned(%gc %p, i64 %n) #0 gc "statepoint-example" {
  %memory = alloca i8, align 256
  call void @escape(ptr %memory)
  %own = call %gc @box(i64 20)
  %r = call i64 @both(%gc %own, i64 %n)
  %v = load i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}

define i64 @both(%gc %p, i64 %n) #0 gc "statepoint-example" {
  %fixed = alloca i8, align 256
  %memory = alloca i8, i64 %n
  call void @escape(ptr %fixed)
  call void @escape(ptr %memory)
  %own = call %gc @box(i64 300)
  %r = call i64 @through_saving_c(ptr @last, %gc %own, i64 %n)
  %v = load i64, %gc %p
  %sum = add i64 %r, %v
  ret i64 %sum
}

define i64 @last(%gc %p, i64 %n) #0 gc "statepoint-example" {
  call void @gc_collect()
  %v = load i64, %gc %p
  ret i64 %v
}

define i64 @run() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 4000)
  %n = call i64 @opaque(i64 1001)
  %r = call i64 @variable(%gc %p, i64 %n)
  ret i64 %r
}
