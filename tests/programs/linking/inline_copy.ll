; One object's copy of an inline function, with a frame of SIZE more bytes, and @USER that calls it.
$shared = comdat any

define linkonce_odr i64 @shared(%gc %p) #0 comdat gc "statepoint-example" {
  %memory = alloca [SIZE x i8]
  store volatile [SIZE x i8] zeroinitializer, ptr %memory
  call void @gc_collect()
  %v = load i64, %gc %p
  ret i64 %v
}

define i64 @USER() #0 gc "statepoint-example" {
  %p = call %gc @box(i64 33)
  %r = call i64 @shared(%gc %p)
  ret i64 %r
}
